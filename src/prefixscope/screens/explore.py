"""The explorer: requests, two panes and sections, above the prompt's bar and its story."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widget import Widget
from textual.widgets import Input

from prefixscope.analysis import Analysis
from prefixscope.diagnosis.side_by_side import SideBySide
from prefixscope.prompts.inert import inert_line
from prefixscope.reports.notices import record_command
from prefixscope.screens.dialogs import Pick
from prefixscope.screens.view import ChangePlan, View
from prefixscope.whatif.move import Split
from prefixscope.whatif.outline import section_text, shown_prompt
from prefixscope.whatif.search import Step
from prefixscope.whatif.simulation import Simulation
from prefixscope.widgets import labels
from prefixscope.widgets.labels import Clickable, Drawn
from prefixscope.widgets.paint import Paint, paint_of
from prefixscope.widgets.panes import Panes, pane_width
from prefixscope.widgets.request_list import Filter, RequestList
from prefixscope.widgets.section_list import SectionList
from prefixscope.words import counted

_MOST_OPTIONS = 500


class ExploreView(View):
    DEFAULT_CSS = """
    ExploreView {
        #panels { height: 1fr; }
        RequestList { height: 100%; width: 19%; min-width: 26; max-width: 48; }
        #side { width: 21%; min-width: 26; max-width: 42; }
        &.small #side, &.small RequestList { width: 23; min-width: 23; }
        &.roomy RequestList { width: 22%; }
        &.usage-only RequestList { width: 50%; max-width: 90; }
        SectionList { height: 1fr; }
        #plan {
            height: 3; max-height: 40%; padding: 0 1;
            border: round $border-blurred; border-title-color: $foreground;
        }
        #middle { width: 1fr; border: round $border-blurred; &:focus-within { border: round $primary; } }
        #titles { height: 1; background: $surface; }
        #no-prompts { display: none; height: 1fr; padding: 1 2; }
        #search { display: none; height: 1; border: none; padding: 0 1; background: $panel; }
        #bar, #legend { height: 1; padding: 0 1; }
        #story { height: 2; padding: 0 1; }
        &.narrow #story { height: 3; }
        &.narrow.on-requests #side, &.narrow.on-sections RequestList { display: none; }
        #side.empty, &.usage-only Panes, &.usage-only SectionList { display: none; }
        &.usage-only #no-prompts { display: block; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "next_break(1)", "Break"),
        Binding("N", "next_break(-1)", show=False),
        Binding("right_square_bracket", "step(1)", show=False),
        Binding("left_square_bracket", "step(-1)", show=False),
        Binding("tab", "panel(1)", "Panel"),
        Binding("shift+tab", "panel(-1)", show=False),
        Binding("slash,ctrl+f", "search", "Search"),
        Binding("escape", "end_search", show=False),
        Binding("up", "match(-1)", show=False),
        Binding("down", "match(1)", show=False),
        Binding("f", "filter", show=False),
        Binding("p", "against_previous", show=False),
        Binding("P", "pin", show=False),
        Binding("s", "split", show=False),
    ]

    def __init__(self, analysis: Analysis, id: str) -> None:
        super().__init__(id=id, classes="on-sections")
        self.analysis, self.simulation = analysis, analysis.as_sent
        self.index = analysis.costliest
        self.requests, self.panes, self.sections = RequestList(), Panes(), SectionList()
        self._against_previous = False
        self._match = 0
        self._drawn: object = None

    def compose(self) -> ComposeResult:
        with Horizontal(id="panels"):
            yield self.requests
            with Vertical(id="middle"):
                yield Drawn(id="titles")
                yield self.panes
                yield Drawn(id="no-prompts")
                yield Input(placeholder="Search both prompts", id="search", compact=True)
            with Vertical(id="side"):
                yield self.sections
                yield Clickable("edit", id="plan")
        yield Drawn(id="bar")
        yield Drawn(id="legend")
        yield Drawn(id="story")

    def on_mount(self) -> None:
        self.query_one("#plan").border_title = "Plan · saves"
        self.call_after_refresh(self.requests.point_at, self.index, True)

    def on_resize(self, event: events.Resize) -> None:
        width = event.size.width
        self.update_classes({"small": width < 100, "narrow": width < 116, "roomy": width >= 180})
        if self.has_class("narrow") and self.requests.has_focus:
            self._bring_out(self.requests)

    def enter(self) -> None:
        self._bring_out(
            self.sections if self.has_class("on-sections") and not self.has_class("usage-only") else self.requests
        )

    def show(self, analysis: Analysis, simulation: Simulation) -> None:
        self.analysis, self.simulation = analysis, simulation
        self.index = min(self.index, len(simulation.calls) - 1)
        self.requests.show(analysis, simulation)
        if self._drawn is None:
            self.requests.point_at(self.index)
        # The box keeps its size through a drag where it can, since a new layout redraws the whole screen.
        lines = len(simulation.plan) + simulation.is_lossy
        self.query_one("#plan").styles.height = 2 + max(1, lines)
        self._draw_request()

    def show_steps(self, steps: Sequence[Step]) -> None:
        simulation = self.simulation
        self.query_one("#plan", Drawn).draw(lambda paint, width: labels.plan_steps(simulation, steps, paint, width))

    def select(self, index: int) -> None:
        self.index = index
        self.requests.point_at(index)
        self._draw_request()

    def _draw_request(self) -> None:
        analysis, simulation, index, pinned = self.analysis, self.simulation, self.index, self.requests.pinned
        against = pinned if pinned not in (None, index) else index - 1 if self._against_previous and index else None
        verdict = simulation.verdict(index, against)
        self.sections.show(simulation, index)
        logged = verdict.call.request.logged
        if logged == self.has_class("usage-only"):
            self.set_class(not logged, "usage-only")
            self.call_after_refresh(self.enter)
        self.query_one("#side").set_class(not (logged or simulation.plan), "empty")
        drawn = (verdict.call.prompt, verdict.compared and verdict.compared.prompt, verdict.states, index)
        if not logged:
            self.query_one("#no-prompts", Drawn).draw(lambda paint, _: _no_prompts(analysis, paint))
        elif drawn != self._drawn:  # a growing log leaves the panes where the user has scrolled them
            self.panes.show(SideBySide(verdict, analysis.log.store.tokenizer))
        self._drawn = drawn
        how = "" if against is None else "pinned" if against == pinned else "previous"
        planned, story = bool(simulation.plan), self.query_one("#story", Drawn)

        self.query_one("#titles", Drawn).draw(
            lambda paint, width: labels.pane_titles(analysis, verdict, how, paint, pane_width(width))
        )
        self.query_one("#bar", Drawn).draw(lambda paint, width: paint.bar(verdict.states, width))
        self.query_one("#legend", Drawn).draw(
            lambda paint, w: labels.legend(verdict, analysis.about, planned, paint, w)
        )
        story.draw(lambda paint, width: labels.story(verdict, simulation.notes, paint, width * story.size.height))

    def on_request_list_chosen(self, event: RequestList.Chosen) -> None:
        self.index = event.index
        self._draw_request()

    def on_section_list_changed(self, event: SectionList.Changed) -> None:
        self.post_message(ChangePlan(event.plan, event.preview))

    def action_step(self, step: int) -> None:
        self.requests.action_cursor(step)

    def action_next_break(self, step: int) -> None:
        breaks = (at for at in self.requests.after(self.index, step) if self.simulation.verdict(at).is_break)
        if (index := next(breaks, None)) is None:
            self.notify("No listed request has a break.")
        else:
            self.select(index)

    def action_panel(self, step: int) -> None:
        panels: list[Widget] = (
            [self.requests] if self.has_class("usage-only") else [self.requests, self.panes, self.sections]
        )
        at = next((at for at, panel in enumerate(panels) if panel.has_focus), 0)
        self._bring_out(panels[(at + step) % len(panels)])

    def _bring_out(self, panel: Widget) -> None:
        """A narrow screen has room for one side panel: the one that has the keys."""
        if panel is not self.panes:
            self.set_class(panel is self.requests, "on-requests").set_class(panel is self.sections, "on-sections")
        self.screen.set_focus(panel)
        if panel is self.requests:
            self.call_after_refresh(self.requests.put_cursor, self.requests.cursor)

    def action_against_previous(self) -> None:
        self._against_previous, self.requests.pinned = not self._against_previous, None
        self._draw_request()

    def action_pin(self) -> None:
        pinned = self.requests.pinned = None if self.requests.pinned == self.index else self.index
        self.notify(
            "Unpinned." if pinned is None else f"Other requests are now compared with #{pinned + 1}. P here unpins it."
        )
        self.requests.refresh()
        self._draw_request()

    def action_filter(self) -> None:
        muted, analysis = paint_of(self).muted, self.analysis
        causes = dict.fromkeys(finding.cause for finding in analysis.findings)
        options = [(Text("All requests"), Filter())]
        options += [(Text.assemble(("cause    ", muted), cause.value), Filter(cause=cause)) for cause in causes]
        sessions = dict.fromkeys([analysis.session_of(self.index), *analysis.sessions[:_MOST_OPTIONS]])
        options += [(Text.assemble(("session  ", muted), name), Filter(session=name)) for name in sessions]
        self.app.push_screen(Pick("Show only", options), self._filter)

    def _filter(self, chosen: Filter | None) -> None:
        if chosen is not None:
            self.requests.relist(chosen)
            listed = self.requests.after(self.index, 1)
            self.select(self.index if self.index in listed or not listed else listed[0])

    def action_split(self) -> None:
        name, muted = self.sections.section, paint_of(self).muted
        text = section_text(shown_prompt(self.simulation, self.index), name) if name and name != "tools" else ""
        lines = [
            (at, line)
            for at, line in enumerate(inert_line(text).split("↵")[:_MOST_OPTIONS], 1)
            if at > 1 and line.strip()
        ]
        if not (name and lines):
            self.notify("To split, put the cursor on a section of more than one line.")
            return
        options = [(Text.assemble((f"{at:>4}  ", muted), line[:200]), Split(name, at)) for at, line in lines]
        self.app.push_screen(Pick(f"Start a new section at this line of {inert_line(name)}", options), self._split)

    def _split(self, edit: Split | None) -> None:
        if edit:
            self.post_message(ChangePlan((*self.simulation.plan, edit)))

    def action_search(self) -> None:
        search = self.query_one(Input)
        search.display = True
        search.focus()

    def action_end_search(self) -> None:
        search = self.query_one(Input)
        if search.display:
            search.display, search.value = False, ""
            self._bring_out(self.requests if self.has_class("usage-only") else self.panes)

    def action_match(self, step: int) -> None:
        query = self.query_one(Input).value
        self._match = self._match + step if step else 0
        count = self.panes.search(query, self._match)
        found = (
            f"{self._match % count + 1} of {count:,} · Enter next · ↑ previous · Esc" if count else counted(0, "result")
        )
        self.query_one("#middle").border_subtitle = found if query else ""

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self.action_match(0)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_match(1)


def _no_prompts(analysis: Analysis, paint: Paint) -> Text:
    return Text.assemble(
        ("This log has the usage of this request, but not its prompt.\n\n", paint.strong),
        ("The bars, idle gaps and costs are real, and ", paint.plain),
        ("e", paint.accent),
        (
            " tries another cache lifetime. To see the token at which a prefix breaks, record the prompts:\n\n",
            paint.plain,
        ),
        (record_command(analysis), paint.accent),
    )
