"""The main screen: the figures of the present plan, above one of four views."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import ContentSwitcher

from prefixscope.analysis import Analysis
from prefixscope.output import write_output
from prefixscope.prompts.inert import inert_line
from prefixscope.reports import text as report
from prefixscope.reports.notices import record_faults
from prefixscope.reports.volume import DEFAULT_DAILY_REQUESTS, read_volume
from prefixscope.screens.background import Abandoned, keep_going
from prefixscope.screens.dialogs import Ask
from prefixscope.screens.edits import EditMenu
from prefixscope.screens.explore import ExploreView
from prefixscope.screens.help import Help
from prefixscope.screens.planner import Planner, Simulated
from prefixscope.screens.view import ChangePlan, ShowRequest, View
from prefixscope.whatif.plan import Plan, load_plan, plan_text
from prefixscope.widgets import labels
from prefixscope.widgets.key_bar import KeyBar
from prefixscope.widgets.labels import Clickable, Drawn
from prefixscope.widgets.paint import Paint
from prefixscope.widgets.rows import fitted
from prefixscope.widgets.section_list import SectionList
from prefixscope.words import counted

VIEWS = ("explore", "findings", "trends", "providers")


class MainScreen(Screen[None]):
    DEFAULT_CSS = """
    MainScreen {
        background: $background;
        overflow: hidden hidden;
        #top { height: 1; background: $surface; }
        #title { width: 1fr; padding: 0 1; }
        .tab { width: auto; }
        #figures { height: 1; padding: 0 1; }
        ContentSwitcher, View { height: 1fr; }
    }
    """
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(number), f"view('{name}')", show=False) for number, name in enumerate(VIEWS, 1)),
        Binding("e", "edit", "Edits"),
        Binding("b", "best", "Best"),
        Binding("u,ctrl+z", "undo", "Undo"),
        Binding("U,ctrl+y", "redo", show=False),
        Binding("r", "reset", show=False),
        Binding("v", "volume", show=False),
        Binding("x", "export", "Export"),
        Binding("X", "save_screen", show=False),
        Binding("c", "copy", show=False),
        Binding("ctrl+s", "save_plan", show=False),
        Binding("question_mark,f1", "help", show=False),
        Binding("q", "app.quit", "Quit"),
    ]

    def __init__(self, analysis: Analysis, plan: Plan = (), daily: int = DEFAULT_DAILY_REQUESTS) -> None:
        super().__init__()
        self.simulation = analysis.as_sent
        self.daily = daily
        self.planner = Planner(self, analysis, self.warn)
        self.explorer = ExploreView(analysis, id=VIEWS[0])
        self._first_plan = plan
        self._view: View = self.explorer

    @property
    def analysis(self) -> Analysis:
        return self.planner.analysis

    def compose(self) -> ComposeResult:
        with Horizontal(id="top"):
            yield Drawn(id="title")
            yield from (Clickable(f"view('{name}')", id=f"tab-{name}", classes="tab") for name in VIEWS)
            yield (help_tab := Clickable("help", classes="tab"))
            help_tab.draw(lambda paint, _: Text(" ? Help ", paint.muted))
        yield Clickable("volume", id="figures")
        yield from self.banner()
        with ContentSwitcher(initial=VIEWS[0]):
            yield self.explorer
        yield KeyBar()

    def banner(self) -> Iterator[Widget]:
        """What a lesson puts between the figures and the view."""
        yield from ()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._repaint())
        self._draw_figures()
        self._draw()
        self._draw_tabs()
        self.explorer.show_steps([])
        self.call_after_refresh(self.explorer.enter)
        if self._first_plan:
            self.planner.change(self._first_plan)
        if faults := record_faults(self.analysis):
            log = self.analysis.log
            lost = {"skipped": log.skipped, "damaged": log.damaged}
            counts = ", ".join(f"{counted(len(records), 'record')} {how}" for how, records in lost.items() if records)
            self.warn(f"{counts}; press 2 for the list. {faults[0]}")

    def warn(self, message: str) -> None:
        self.notify(inert_line(message), severity="warning", markup=False, timeout=8)

    def tell(self, message: str) -> None:
        self.notify(inert_line(message), markup=False, timeout=6)

    def log_changed(self, analysis: Analysis) -> None:
        """The log has grown, or been read anew. The place and the plan stay."""
        self.planner.analysis = analysis
        self.planner.again()

    def on_simulated(self, event: Simulated) -> None:
        self.simulation = event.simulation
        self._draw_figures()
        # The figures do not wait for the panes.
        self.query_one("#figures").call_later(self.call_after_refresh, self._draw_views, event)

    def _draw_views(self, event: Simulated) -> None:
        if event.simulation is self.simulation:
            self._draw()
            self.explorer.show_steps(event.steps)

    def on_section_list_nearing(self, event: SectionList.Nearing) -> None:
        self.planner.expect(event.plans)

    def on_change_plan(self, event: ChangePlan) -> None:
        self.planner.change(event.plan, event.preview)

    async def on_show_request(self, event: ShowRequest) -> None:
        await self.action_view(VIEWS[0])
        self.explorer.select(event.index)

    def _draw_figures(self) -> None:
        analysis, simulation, daily = self.analysis, self.simulation, self.daily
        figures = self.query_one("#figures", Drawn)
        figures.draw(lambda paint, width: labels.figures(analysis, simulation, daily, paint, width))

    def _draw(self) -> None:
        analysis = self.analysis
        self.query_one("#title", Drawn).draw(lambda paint, width: _title(analysis, paint, width))
        for view in dict.fromkeys((self.explorer, self._view)):
            view.show(analysis, self.simulation)

    def _draw_tabs(self) -> None:
        for number, name in enumerate(VIEWS, 1):

            def tab(paint: Paint, width: int, label: str = f" {number} {name.title()} ", name: str = name) -> Text:
                return Text(label, paint.lifted if name == self._view.id else paint.muted)

            self.query_one(f"#tab-{name}", Drawn).draw(tab)

    def _repaint(self) -> None:
        self.explorer.panes.restyle()
        self._draw_figures()
        self._draw()

    async def action_view(self, name: str) -> None:
        switcher = self.query_one(ContentSwitcher)
        if not switcher.query(f"#{name}"):
            await switcher.add_content(_new_view(name))
        switcher.current = name
        self._view = switcher.query_one(f"#{name}", View)
        self._view.show(self.analysis, self.simulation)
        self._view.enter()
        self._draw_tabs()

    def action_help(self) -> None:
        self.app.push_screen(Help())

    def action_undo(self) -> None:
        self.explorer.sections.action_cancel()
        if not self.planner.undo():
            self.tell("Nothing to undo.")

    def action_redo(self) -> None:
        if not self.planner.redo():
            self.tell("Nothing to redo.")

    def action_reset(self) -> None:
        self.planner.change(())

    def _take(self, plan: Plan | None) -> None:
        if plan is not None:
            self.planner.change(plan)

    def action_edit(self) -> None:
        menu = EditMenu(self.analysis, self.simulation, self.explorer.sections.section, self.explorer.index)
        self.app.push_screen(menu, self._take)

    @work(thread=True, exclusive=True, group="best")
    def action_best(self) -> None:
        if len(self.analysis.verdicts) > 1_000:
            self.tell("Searching for the best plan…")
        with suppress(Abandoned):
            plan = self.analysis.best_plan(keep_going)
            self.post_message(ChangePlan(plan))
            found = f"Best plan: {counted(len(plan), 'step')}." if plan else "No layout of these prompts is cheaper."
            self.tell(f"{found} e lists edits that change what the model sees.")

    def action_volume(self) -> None:
        def set_volume(daily: int | None) -> None:
            self.daily = daily or self.daily
            self._draw_figures()

        hint = "The log's cost is scaled to this many requests a day, for 30 days. 50k and 2m work too."
        self.app.push_screen(Ask("Requests a day", hint, f"{self.daily:,}", read_volume), set_volume)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(command := report.command_for(self.analysis, self.planner.plan))
        self.tell(f"Copied: {command}")

    def action_save_plan(self) -> None:
        def save(name: str) -> None:
            write_output(
                Path(name).expanduser(), [plan_text(self.planner.plan).encode(errors="replace")], self.analysis.paths
            )
            self.tell(f"Saved {name}")

        self.app.push_screen(Ask("Save the plan", "Use it again with --plan FILE.", "plan.toml", save))

    def action_open_plan(self) -> None:
        self.app.push_screen(
            Ask("Open a plan", "A saved plan's file.", "plan.toml", lambda name: load_plan(Path(name).expanduser())),
            self._take,
        )

    def action_export(self) -> None:
        from prefixscope.screens.exporting import ask_to_export

        ask_to_export(self, self.analysis, self.planner.plan, self.explorer.index, self.daily)

    def action_save_screen(self) -> None:
        from prefixscope.screens.exporting import ask_to_save_screen

        ask_to_save_screen(self, self.explorer.panes, self.analysis)

    def commands(self) -> Iterator[SystemCommand]:
        """For the command palette."""
        explorer = self.explorer
        for name in VIEWS:
            yield SystemCommand(f"View: {name}", "", lambda name=name: self.call_later(self.action_view, name))
        for title, help_text, action in (
            ("Try an edit", "With what each would save", self.action_edit),
            ("Best plan", "Search for the cheapest layout", self.action_best),
            ("Undo", "", self.action_undo),
            ("Redo", "", self.action_redo),
            ("Reset", "Back to the log as it was sent", self.action_reset),
            ("Set the daily volume", "For the monthly projection", self.action_volume),
            ("Copy as command", "The simulate command for this plan", self.action_copy),
            ("Save the plan", "", self.action_save_plan),
            ("Open a plan", "", self.action_open_plan),
            ("Export", "A card or a postmortem", self.action_export),
            ("Save the screen", "As SVG or PNG", self.action_save_screen),
            ("Next break", "", lambda: explorer.action_next_break(1)),
            ("Filter requests", "By session or cause", explorer.action_filter),
            ("Search", "In both prompts", explorer.action_search),
            (
                "Compare with the previous request",
                "Or go back to the one it should reuse",
                explorer.action_against_previous,
            ),
            ("Pin this request", "Compare others with it", explorer.action_pin),
            ("Split a section", "At any line", explorer.action_split),
            ("Help", "How to read the screen, and every key", self.action_help),
        ):
            yield SystemCommand(title, help_text, action)


def _title(analysis: Analysis, paint: Paint, width: int) -> Text:
    name, _, rest = fitted(report.title(analysis), width).partition(" · ")
    return Text.assemble((name, paint.strong), (f" · {rest}" if rest else "", paint.muted))


def _new_view(name: str) -> View:
    if name == "findings":
        from prefixscope.screens.findings import FindingsView

        return FindingsView(id=name)
    if name == "trends":
        from prefixscope.screens.trends import TrendsView

        return TrendsView(id=name)
    from prefixscope.screens.providers import ProvidersView

    return ProvidersView(id=name)
