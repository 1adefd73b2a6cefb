"""The explorer, with a lesson's goal above it."""

from collections.abc import Callable, Iterator
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input

from prefixscope.reports.volume import DEFAULT_DAILY_REQUESTS
from prefixscope.screens.learn import figures
from prefixscope.screens.learn.debrief import Debrief
from prefixscope.screens.learn.question import Question
from prefixscope.screens.learn.voice import Voice, wrapped
from prefixscope.screens.main import MainScreen
from prefixscope.screens.planner import Simulated
from prefixscope.widgets.labels import Clickable, Drawn
from prefixscope.widgets.paint import Paint
from prefixscope.widgets.rows import fitted
from prefixscope.workshop.exercise import Exercise
from prefixscope.workshop.goals import Outcome, judge
from prefixscope.workshop.measures import losses

_TALL = 34
_ONE_LINE_OF_FIGURES = 156


class LessonScreen(MainScreen):
    """`solve` is called when the goal is met, and `leave` with whether to go on to the next lesson."""

    DEFAULT_CSS = """
    LessonScreen {
        #figures, KeyBar { display: none; }
        #scores { height: auto; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
        #task { height: auto; max-height: 30vh; padding: 0 1; background: $panel; }
        #status { height: 1; padding: 0 1; background: $panel; text-wrap: nowrap; text-overflow: ellipsis; }
        #keys { dock: bottom; height: 1; padding: 0 1; background: $surface; }
        &.-narrow #tab-trends, &.-narrow #tab-providers { display: none; }
        &.-short ExploreView #story, &.-unplanned ExploreView #plan { display: none; }
    }
    """
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (28, "-high")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "debrief", priority=True),
        Binding("h", "hint"),
        Binding("t", "story"),
        Binding("l", "language"),
        Binding("q", "leave"),
    ]

    def __init__(
        self,
        voice: Voice,
        exercise: Exercise,
        chosen: int | None,
        last: bool,
        solve: Callable[[], None],
        leave: Callable[[bool], None],
    ) -> None:
        super().__init__(exercise.analysis, daily=exercise.daily_requests or DEFAULT_DAILY_REQUESTS)
        self.voice, self.exercise = voice, exercise
        self.outcome = Outcome([], None)
        self._chosen, self._last, self._solve, self._leave = chosen, last, solve, leave
        self._hint = 0
        """The number of the hint that is shown, or 0 for none."""

    def banner(self) -> Iterator[Widget]:
        yield from (Drawn(id="scores"), Drawn(id="task"), Clickable("debrief", id="status"), Drawn(id="keys"))

    def on_mount(self) -> None:
        self.bindings_updated_signal.subscribe(self, lambda _: self._draw_status())

    def on_screen_resume(self) -> None:
        self._draw_lesson()

    def on_resize(self) -> None:
        self._draw_lesson()

    def on_simulated(self, event: Simulated) -> None:
        """Textual runs the main screen's handler after this one."""
        self.call_later(self._show_what_is_left)

    def _show_what_is_left(self) -> None:
        """A partial fix must not leave the panes on a request that now looks well."""
        if self._dragging or self.outcome.met or self.simulation.verdict(self.explorer.index).wasted_tokens:
            return
        if left := losses(self.simulation):
            self.explorer.select(max(left, key=lambda verdict: verdict.wasted_tokens).call.request.index)

    @property
    def _dragging(self) -> bool:
        return self.explorer.sections.check_action("drop", ())

    @property
    def _done(self) -> bool:
        return self.outcome.met and self.simulation.plan == self.planner.plan and not self._dragging

    def _draw(self) -> None:
        super()._draw()
        if goal := self.exercise.outline.goal:
            self.outcome = judge(goal, self.simulation)
        if self._done:
            self._solve()
            self._hint = 0
        self.set_class(not self.simulation.plan, "-unplanned")
        self._draw_lesson()

    def _draw_lesson(self) -> None:
        title = self.voice.title(self.exercise.lesson)
        self.query_one("#title", Drawn).draw(lambda paint, width: Text(fitted(title, width), paint.strong))
        self.query_one("#scores", Drawn).draw(self._scores)
        self.query_one("#task", Drawn).draw(self._task_text)
        self._draw_status()

    def _draw_status(self) -> None:
        self.query_one("#status", Drawn).draw(self._status)
        self.query_one("#keys", Drawn).draw(lambda paint, width: self.voice.keys(self._keys(), paint, width))

    def _scores(self, paint: Paint, width: int) -> Text:
        """As many lines whatever the plan, so that no row moves under the mouse during a drag."""
        totals = figures.totals(self.simulation, self.voice, paint)
        estimates = figures.estimates(self.exercise, self.simulation, self.voice, paint)
        if width >= _ONE_LINE_OF_FIGURES or not estimates:
            return Text("   ").join(totals + estimates)
        column = max(total.cell_len for total in totals) + 2
        for total in totals:
            total.pad_right(column - total.cell_len)
        return Text("\n").join(total + estimate for total, estimate in zip(totals, [*estimates, Text()], strict=False))

    def _task_text(self, paint: Paint, width: int) -> Text:
        say, exercise, tall = self.voice, self.exercise, self.size.height >= _TALL
        wording = exercise.lesson.wording(say.language)
        lines = []
        if tall or (self._chosen is None and not self._hint):
            lines.append(Text(say.join(exercise.fill(wording.story).split("\n\n")), paint.plain))
        if tall or not self._hint:
            goal = exercise.fill(wording.goal) or say("look_around")
            lines.append(Text(goal, paint.strong))
        if self._hint:
            label = say("hint", number=self._hint, all=len(wording.hints))
            lines.append(
                Text.assemble((label, paint.accent), (exercise.fill(wording.hints[self._hint - 1]), paint.plain))
            )
        return wrapped(Text("\n").join(lines), width)

    def _status(self, paint: Paint, width: int) -> Text:
        if self.exercise.outline.goal is None:
            return Text(f" {self.voice('go_on')} ", paint.lifted)
        return figures.status(self.outcome, self._dragging, self.voice, paint, width)

    def _keys(self) -> list[tuple[str, str]]:
        if self._dragging:
            return [("↑↓", "move"), ("Space", "drop"), ("Esc", "cancel")]
        keys = [("Enter", "go_on")] if self._done else [("h", "hint")]
        keys += [("Space", "pick_up")] if self.explorer.sections.has_focus else [("Tab", "panel")]
        keys += [("e", "edits"), ("u", "undo"), *[("t", "story")] * (self._chosen is not None)]
        keys += [("Tab", "panel")] * self.explorer.sections.has_focus
        return [*keys, ("d", "theme"), ("l", "language"), ("q", "lessons" if self.exercise.lesson.number else "quit")]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "debrief":
            return self._done and not isinstance(self.focused, Input)
        if action == "best":  # it would give the answer away
            return self._done
        if action == "hint":
            return not self._dragging
        if action == "story":
            return self._chosen is not None
        return action != "volume"  # the lesson states its own

    def action_hint(self) -> None:
        self._hint = (self._hint + 1) % (len(self.exercise.lesson.wording(self.voice.language).hints) + 1)
        self._draw_lesson()

    def action_language(self) -> None:
        self.voice.switch()
        self._draw_lesson()

    def action_story(self) -> None:
        self.app.push_screen(Question(self.voice, self.exercise, self._chosen))

    def action_debrief(self) -> None:
        if self._chosen is None:
            self.app.push_screen(Question(self.voice, self.exercise), self._answered)
        else:
            simulation = self.simulation if self.exercise.outline.goal else self.simulation.as_sent
            self.app.push_screen(Debrief(self.voice, self.exercise, simulation, self._last), self._debriefed)

    def _answered(self, chosen: int | None) -> None:
        if chosen is not None:
            self._chosen = chosen
            self.action_debrief()

    def _debriefed(self, onward: bool | None) -> None:
        if onward:
            self._leave(True)

    def action_leave(self) -> None:
        self._leave(False)
