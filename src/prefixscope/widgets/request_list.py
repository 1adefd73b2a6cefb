"""The requests, each with a bar of its four states."""

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message

from prefixscope.analysis import Analysis
from prefixscope.diagnosis.advice import short_label
from prefixscope.diagnosis.causes import Cause
from prefixscope.diagnosis.side_by_side import State
from prefixscope.whatif.simulation import Simulation
from prefixscope.widgets.paint import paint_of
from prefixscope.widgets.rows import RowList, fitted
from prefixscope.words import moment, money, seconds

_SIDE_CALLS = -1
"""Stands in the list of indexes for the one row that holds them all."""


@dataclass(frozen=True)
class Filter:
    session: str | None = None
    cause: Cause | None = None

    def admits(self, analysis: Analysis, index: int) -> bool:
        in_session = self.session is None or analysis.session_of(index) == self.session
        return in_session and (self.cause is None or self.cause in analysis.verdicts[index].causes)


class RequestList(RowList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "side_calls", show=False)]

    @dataclass
    class Chosen(Message):
        index: int

    def __init__(self) -> None:
        super().__init__()
        self.border_title = "Requests"
        self.filter = Filter()
        self.pinned: int | None = None
        self._analysis: Analysis | None = None
        self._simulation: Simulation | None = None
        self._indexes: list[int] = []
        self._listed = 0
        self._side_calls_open = False

    def show(self, analysis: Analysis, simulation: Simulation) -> None:
        if analysis is not self._analysis:
            self._indexes, self._listed = [], 0
        self._analysis, self._simulation = analysis, simulation
        folded = analysis.side_calls if self.filter == Filter() and len(analysis.side_calls) > 2 else ()
        for index in range(self._listed, count := min(len(analysis.verdicts), len(simulation.calls))):
            if index in folded and self._indexes[:1] != [_SIDE_CALLS]:
                self._indexes.insert(0, _SIDE_CALLS)
                self.cursor += self._listed > 0
            if (index not in folded or self._side_calls_open) and self.filter.admits(analysis, index):
                self._indexes.append(index)
        self._listed = max(self._listed, count)
        if len(self._indexes) != self.count:
            self.set_count(len(self._indexes))
        else:  # in a frame after the panes', so that a dragged row never waits for both
            self.call_later(self.call_after_refresh, self.refresh)
        self.set_subtitle("what-if" if simulation.plan else "reported" if analysis.reported.requests else "predicted")

    def relist(self, chosen: Filter) -> None:
        self.filter, self._indexes, self._listed = chosen, [], 0
        self.border_title = Content(" · ".join(filter(None, ("Requests", chosen.session or chosen.cause))))
        if self._analysis and self._simulation:
            self.show(self._analysis, self._simulation)

    def point_at(self, index: int, centre: bool = False) -> None:
        """Move the cursor to a request, first listing it if it is hidden."""
        if self._indexes[self.cursor : self.cursor + 1] != [index] or centre:
            if index not in self._indexes:
                self._side_calls_open = self._side_calls_open or (
                    self._analysis is not None and index in self._analysis.side_calls
                )
                self.relist(Filter())
            self.put_cursor(self._indexes.index(index), centre)

    def after(self, index: int, step: int) -> list[int]:
        """The listed requests in that direction from one, going round to it."""
        listed = [other for other in self._indexes[::step] if other != _SIDE_CALLS]
        at = listed.index(index) + 1 if index in listed else 0
        return listed[at:] + listed[:at]

    def moved(self) -> None:
        if self._indexes and self._indexes[self.cursor] != _SIDE_CALLS:
            self.post_message(self.Chosen(self._indexes[self.cursor]))

    def action_side_calls(self) -> None:
        if self._indexes[self.cursor : self.cursor + 1] == [_SIDE_CALLS]:
            self._side_calls_open = not self._side_calls_open
            self.relist(self.filter)

    def on_click(self, event: events.Click) -> None:
        if 0 <= (row := self.row_at(event.screen_y)) < self.count:
            self.put_cursor(row)
            self.moved()
            self.action_side_calls()

    def draw(self, row: int, width: int) -> Text:
        analysis, simulation, paint, index = self._analysis, self._simulation, paint_of(self), self._indexes[row]
        assert analysis is not None and simulation is not None
        pointer = "▸" if row == self.cursor else "●" if index == self.pinned else " "
        if index == _SIDE_CALLS:
            return Text.assemble(
                pointer,
                (f"{'−' if self._side_calls_open else '+'} {len(analysis.side_calls):,} side calls", paint.muted),
            )
        verdict = simulation.verdict(index)
        request = verdict.call.request
        line = Text.assemble((pointer, paint.accent), (f"{request.number:>{len(str(self._listed))}} ", paint.plain))
        if request.timed and width >= 36:
            line.append(moment(request.time, "%H:%M:%S "), paint.muted)
        if width >= 60:
            idle = request.time - verdict.compared.request.time if verdict.compared and request.timed else None
            line.append(f"{'' if idle is None else '+' + seconds(idle):>9} {money(verdict.cost):>8} ", paint.muted)
        room = width - line.cell_len
        bar = max(8, room - 11 if room < 36 else room - 17)
        line.append_text(paint.bar(verdict.states, bar))
        if verdict.blames:
            expected = not verdict.is_break or verdict.blames[0].expected
            label = short_label(verdict.blames[0]) + "+" * (len(verdict.causes) > 1)
            line.append(
                " " + fitted(label, room - bar - 1), paint.muted if expected else paint.states[State.WASTED_TAIL]
            )
        return line
