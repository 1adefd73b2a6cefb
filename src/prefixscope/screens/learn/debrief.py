"""What the lesson came to: the arithmetic, the bills of the alternatives, and the moral."""

from collections.abc import Iterator
from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from prefixscope.diagnosis.side_by_side import State
from prefixscope.reports.states import GLYPHS
from prefixscope.screens.learn.figures import estimates
from prefixscope.screens.learn.page import Page
from prefixscope.screens.learn.voice import Voice, wrapped
from prefixscope.whatif.simulation import Simulation
from prefixscope.widgets.paint import Paint
from prefixscope.widgets.rows import fitted
from prefixscope.words import percent
from prefixscope.workshop.debrief import exact_money, remarks, terms
from prefixscope.workshop.exercise import Exercise
from prefixscope.workshop.measures import losses, lost_tokens, token_states

_LABEL = 11
_ROOM_FOR_BARS = 30


class Debrief(Page[bool]):
    """Its result is True to go on, and False to go back to the explorer."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "leave(True)"),
        Binding("escape,q", "leave(False)"),
    ]

    def __init__(self, voice: Voice, exercise: Exercise, simulation: Simulation, last: bool) -> None:
        super().__init__(voice)
        self._exercise, self._simulation, self._last = exercise, simulation, last
        self._runs = {"as_sent": simulation.as_sent} | ({"your_plan": simulation} if simulation.plan else {})

    def heading(self, paint: Paint) -> Text:
        title = self.voice.title(self._exercise.lesson)
        return Text.assemble((title, paint.strong), (f" · ✓ {self.voice('debrief')}", paint.good))

    def body(self, paint: Paint, width: int) -> Text:
        say, exercise = self.voice, self._exercise
        moral = exercise.fill(exercise.lesson.wording(say.language).debrief)
        parts = (
            list(self._bars(paint, width)) if self.size.height >= _ROOM_FOR_BARS else [],
            list(self._arithmetic(paint, width)),
            estimates(exercise, self._simulation, say, paint),
            list(self._bills(paint, width)),
            [wrapped(Text(moral, paint.plain), width)],
            [wrapped(Text(small_print, paint.muted), width)] if (small_print := say.join(self._small_print())) else [],
        )
        return Text("\n\n").join(Text("\n").join(lines) for lines in parts if lines)

    def _bars(self, paint: Paint, width: int) -> Iterator[Text]:
        for name, run in self._runs.items():
            bar = paint.bar(token_states(run), max(4, width - _LABEL))
            yield Text.assemble((fitted(self.voice(name), _LABEL), paint.muted), bar)
        yield Text()
        legend = (Text(f"{GLYPHS[state]} {self.voice(state.name)}", paint.states[state]) for state in State)
        yield Text.assemble(" " * _LABEL, Text("   ").join(legend))

    def _arithmetic(self, paint: Paint, width: int) -> Iterator[Text]:
        say, simulation = self.voice, self._simulation

        def row(label: str, text: Text) -> Text:
            return wrapped(text, width, Text(fitted(label, _LABEL), paint.muted))

        yield row("", Text(say("formula"), paint.accent))
        for name, run in self._runs.items():
            found = terms(run)
            lines = [
                Text(say(term.phrase()), paint.bad).append(f"  {term.model}" * (len(found) > 1), paint.muted)
                for term in found
            ]
            yield row(say(name), Text("\n").join(lines or [Text(say("no_loss"), paint.good)]))
        if simulation.plan:
            before, after = (exact_money(run.totals.cost) for run in self._runs.values())
            bill = say("saves", before=before, after=after, saving=exact_money(simulation.saving))
            yield row(say("the_bill"), Text(bill, paint.strong))

    def _bills(self, paint: Paint, width: int) -> Iterator[Text]:
        say, exercise = self.voice, self._exercise
        if not (bills := exercise.bills):
            return
        across = exercise.outline.goal and exercise.outline.goal.across
        columns = [
            [say("breaks"), *(f"{len(losses(run)):,}" for run in bills)],
            [say("billed_again"), *(f"{lost_tokens(run):,}" for run in bills)],
            [say("hit_rate"), *(percent(run.totals.hit_rate) for run in bills)],
            [say("cost"), *(exact_money(run.totals.cost) for run in bills)],
        ]
        if across:
            heading = say("at_time", time=f"{across:%H:%M}")
            columns.insert(2, [heading, *(f"{lost_tokens(run, across):,}" for run in bills)])
        labels = ["", *map(exercise.fill, exercise.lesson.wording(say.language).bills)]
        sizes = [max(map(cell_len, column)) + 2 for column in columns]
        room = max(4, min(max(map(cell_len, labels)) + 1, width - sum(sizes)))
        for at, label in enumerate(labels):
            cells = (" " * (size - cell_len(cells[at])) + cells[at] for cells, size in zip(columns, sizes, strict=True))
            yield Text(fitted(label, room) + "".join(cells), paint.plain if at else paint.accent)

    def _small_print(self) -> Iterator[str]:
        say, analysis = self.voice, self._exercise.analysis
        yield from map(say, remarks(self._simulation))
        if daily := self._exercise.daily_requests:
            yield say("scaled", sessions=len(analysis.sessions), requests=len(analysis.verdicts), daily=f"{daily:,}")
        if self._exercise.outline.prefill_rate:
            yield say("prefill")

    def keys(self) -> list[tuple[str, str]]:
        scroll = [("↑↓", "scroll")] if self.query_one(VerticalScroll).max_scroll_y else []
        return [("Enter", "finish" if self._last else "next"), *scroll, ("l", "language"), ("Esc", "back")]

    def action_leave(self, onward: bool) -> None:
        self.finish(onward)
