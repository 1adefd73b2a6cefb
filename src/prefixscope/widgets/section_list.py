"""The sections of a prompt, to be dragged by mouse or keys."""

from dataclasses import dataclass
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from prefixscope.diagnosis.side_by_side import State
from prefixscope.prompts.inert import inert_line
from prefixscope.prompts.prompt import TOOLS
from prefixscope.whatif.drag import Drag, home_of, place_of
from prefixscope.whatif.markers import Mark, Unmark
from prefixscope.whatif.outline import MARKER, Row, RowKind, outline
from prefixscope.whatif.plan import Plan, with_edit
from prefixscope.whatif.simulation import Simulation
from prefixscope.widgets.paint import paint_of
from prefixscope.widgets.rows import RowList, fitted


class SectionList(RowList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "grab", "Pick up"),
        Binding("space,enter", "drop", "Drop"),
        Binding("escape", "cancel", "Cancel"),
        Binding("shift+down,J", "nudge(1)", show=False),
        Binding("shift+up,K", "nudge(-1)", show=False),
        Binding("enter,right,left", "open", show=False),
        Binding("m", "marker", show=False),
    ]

    @dataclass
    class Changed(Message):
        plan: Plan
        preview: bool

    @dataclass
    class Nearing(Message):
        """The plans that one more step of the drag would give."""

        plans: list[Plan]

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self.plan: Plan = ()
        self.border_title = "Sections"
        self._simulation: Simulation | None = None
        self._index = 0
        self._blamed: set[str | None] = set()
        self._opened: set[str] = set()
        self._drag: Drag | None = None
        self._by_mouse = self._left_its_row = False
        self._hovered: int | None = None

    @property
    def section(self) -> str | None:
        """The one under the cursor."""
        row = self.rows[self.cursor] if self.rows else None
        return row.names[0] if row and row.kind is RowKind.SECTION else None

    def show(self, simulation: Simulation, index: int) -> None:
        first = self._simulation is None
        self._simulation, self._index = simulation, index
        self._blamed = {blame.section for blame in simulation.verdict(index).blames}
        if self._drag is None:
            held = self.rows[self.cursor].names if self.rows else ()
            self.plan, self.rows = simulation.plan, outline(simulation, index, self._opened)
            self.set_count(len(self.rows))
            wanted = (row.names and (row.names[0] in self._blamed if first else row.names == held) for row in self.rows)
            self.put_cursor(next((at for at, found in enumerate(wanted) if found), self.cursor))
        self._hint()
        self.refresh_rows(0, self.count)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "marker":
            calls = self._simulation.calls if self._simulation else []
            return self._drag is None and bool(calls) and calls[self._index].route.rules.kind == "breakpoint"
        return (self._drag is not None) == (action in ("drop", "cancel")) or action in ("cursor", "page")

    def action_cursor(self, by: int) -> None:
        if self._drag is None:
            return super().action_cursor(by)
        places = self._drag.other_places(self.cursor, 1 if by > 0 else -1)
        return self._carry_to(places[0 if abs(by) == 1 else -1]) if places else None

    def moved(self) -> None:
        self._look_ahead(self._drag_of(self.cursor), self.cursor)

    def _drag_of(self, at: int) -> Drag | None:
        if not (self._simulation and 0 <= at < self.count and self.rows[at].movable and place_of(self.rows, at)):
            return None
        return Drag(self.rows, at, self.plan, home_of(self.rows[at], self._simulation, self._index, self._opened))

    def _look_ahead(self, drag: Drag | None, at: int) -> None:
        self.post_message(self.Nearing(drag.likely_plans(at) if drag else []))

    def action_grab(self) -> None:
        if drag := self._drag_of(self.cursor):
            self._drag, self._by_mouse = drag, False
            self._look_ahead(drag, self.cursor)
            self._changed_grip()

    def action_drop(self) -> None:
        if drag := self._drag:
            self._drag, self.plan = None, drag.plan_at(self.cursor)
            self.post_message(self.Changed(self.plan, preview=False))
            self._changed_grip()

    def action_cancel(self) -> None:
        if self._drag:
            self._carry_to(self._drag.start)
            self.action_drop()

    def action_nudge(self, by: int) -> None:
        self.action_grab()
        if self._drag:
            self.action_cursor(by)
            self.action_drop()

    def action_open(self) -> None:
        row = self.rows[self.cursor]
        names = (TOOLS,) if row.kind is RowKind.TOOL else row.names
        self._opened = self._opened ^ set(names) if row.opens or row.kind is RowKind.TOOL else self._opened & {TOOLS}
        if self._simulation:
            self.show(self._simulation, self._index)

    def action_marker(self) -> None:
        """Remove the marker at or below the cursor, or put one there."""
        rows, at = list(self.rows), self.cursor
        at += rows[at].kind is not RowKind.MARKER
        present = rows[at : at + 1] == [MARKER]
        rows[at:at] = [] if present else [MARKER]
        if place := place_of(rows, at):
            self.post_message(self.Changed(with_edit(self.plan, (Unmark if present else Mark)(place)), preview=False))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1 and self._drag is None and 0 <= (row := self.row_at(event.screen_y)) < self.count:
            self.put_cursor(row)
            self.action_grab()
            if self._drag:
                self._by_mouse, self._left_its_row = True, False
                self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        row = self.row_at(event.screen_y)
        if self._drag is None:
            if row != self._hovered:  # a hand rests on a row before it presses
                self._look_ahead(self._drag_of(row), row)
        elif self._by_mouse:
            target = max(0, min(self.count - 1, row))
            self._left_its_row |= target != self._drag.start
            if self._drag.place_at(target):
                self._carry_to(self._drag.settled(target))
        self._hovered = row

    def on_mouse_up(self, event: events.MouseUp) -> None:
        if self._drag and self._by_mouse:
            self.on_mouse_move(events.MouseMove.from_event(self, event))
            self.action_drop()
            if not self._left_its_row and self.rows[self.cursor].opens:
                self.action_open()

    def on_blur(self) -> None:
        self.action_cancel()

    def _carry_to(self, target: int) -> None:
        drag = self._drag
        if drag is None or target == self.cursor:
            return
        if (plan := drag.plan_at(target)) != drag.plan_at(self.cursor):
            self.post_message(self.Changed(plan, preview=True))
            self._look_ahead(drag, target)
        self.rows = drag.rows_at(target)
        self.put_cursor(target)
        self._hint()

    def _changed_grip(self) -> None:
        if self._drag is None and self.app.mouse_captured is self:
            self.release_mouse()
        self._hint()
        self.refresh_rows(0, self.count)
        self.refresh_bindings()

    def _hint(self) -> None:
        held = self._drag is not None and self.rows[self.cursor].kind is not RowKind.TOOL
        hint = f"→ {inert_line(place_of(self.rows, self.cursor) or '')}" if held else "drag to reorder"
        self.set_subtitle(hint if self.count > 1 else "")

    def row_style(self, row: int) -> Style:
        return paint_of(self).lifted if self._drag and row == self.cursor else super().row_style(row)

    def draw(self, row: int, width: int) -> Text:
        paint, shown = paint_of(self), self.rows[row]
        if shown.kind is RowKind.NEWEST_TURN:
            return Text(" newest turn ".center(width, "┄"), paint.muted)
        lifted = self._drag is not None and row == self.cursor
        grip = "▶" if lifted else "≡" if shown.movable else " "
        pointer = "▸" if row == self.cursor and not lifted else " "
        if shown.kind is RowKind.MARKER:
            return Text(
                f"{pointer}{'▶' if lifted else '◆'} cache marker",
                Style.null() if lifted else paint.states[State.READ] + Style(italic=True),
            )
        name = inert_line(shown.names[0]) + (f" +{len(shown.names) - 1}" if len(shown.names) > 1 else "")
        name = "  " * (shown.in_history or shown.kind is RowKind.TOOL) + name
        if shown.opens:
            name += " ▾" if shown.names[0] in self._opened else " ▸"
        blamed = not self._blamed.isdisjoint(shown.names) and shown.kind is RowKind.SECTION
        note, style = ("!", paint.bad) if blamed else ("", paint.muted)
        if shown.varies or shown.may_vary:
            spelt = f"{note} {'varies' if shown.varies else 'may vary'}".strip()
            note = spelt if len(name) + len(spelt) + 12 <= width else note or ("~" if shown.varies else "?")
        figure = f"{shown.tokens:,}" if shown.tokens else "off"
        name = fitted(name, width - len(note) - max(6, len(figure)) - 6)
        parts = (
            (pointer, paint.accent),
            (f"{grip} ", paint.muted),
            (name, paint.bad if blamed else paint.plain),
            (f" {note}", style),
            (f" {figure:>6} ", paint.muted),
        )
        return Text.assemble(*((text, Style.null() if lifted else style) for text, style in parts))
