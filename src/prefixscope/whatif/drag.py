"""The plan that follows from carrying a row of the outline to another position."""

from collections.abc import Collection, Sequence

from prefixscope.prompts.prompt import HISTORY, TOOLS
from prefixscope.prompts.tool_order import UNLISTED
from prefixscope.whatif.layout import BEFORE, START, SYSTEM_END, TURN
from prefixscope.whatif.markers import Mark, Unmark
from prefixscope.whatif.move import Move
from prefixscope.whatif.outline import Row, RowKind, outline
from prefixscope.whatif.plan import Plan, with_edit
from prefixscope.whatif.simulation import Simulation
from prefixscope.whatif.tools import OrderTools

_PLACES_AHEAD = 4


class Drag:
    """The row at `start` of the rows that `plan` gives. `home` is its place in the log as it was sent."""

    def __init__(self, rows: Sequence[Row], start: int, plan: Plan, home: str | None) -> None:
        self.start = start
        self._rows, self._plan, self._home = tuple(rows), plan, home

    def rows_at(self, target: int) -> list[Row]:
        rows = list(self._rows)
        rows.insert(target, rows.pop(self.start))
        return rows

    def place_at(self, target: int) -> str | None:
        return place_of(self.rows_at(target), target)

    def plan_at(self, target: int) -> Plan:
        origin, place = self.place_at(self.start), self.place_at(target)
        if origin is None or place is None:
            return self._plan
        return plan_after_move(self._plan, self._rows[self.start], origin, place, self._home)

    def settled(self, target: int) -> int:
        """Anywhere below the history is the newest turn, so the row is shown there."""
        turn = next((at for at, row in enumerate(self.rows_at(target)) if row.kind is RowKind.NEWEST_TURN), 0)
        return turn if target < turn and self.place_at(target) == TURN else target

    def other_places(self, at: int, step: int) -> list[int]:
        """The positions in that direction that stand for another place, the nearest first."""
        here, targets = self.place_at(at), range(at + step, len(self._rows) if step > 0 else -1, step)
        return [self.settled(target) for target in targets if self.place_at(target) not in (None, here)]

    def likely_plans(self, at: int) -> list[Plan]:
        """The likeliest first: the next place, the one behind, the far end, and those on the way there."""
        step = 1 if at >= self.start else -1
        ahead, behind = self.other_places(at, step), self.other_places(at, -step)
        return list(dict.fromkeys(map(self.plan_at, (*ahead[:1], *behind[:1], *ahead[-1:], *ahead[1:_PLACES_AHEAD]))))


def home_of(row: Row, simulation: Simulation, index: int, opened: Collection[str]) -> str | None:
    sent = outline(simulation.as_sent, index, opened if row.opens else {*opened, *row.names[:1]})
    return next((place_of(sent, at) for at, other in enumerate(sent) if other.names == row.names), None)


def place_of(rows: Sequence[Row], at: int) -> str | None:
    """The place that the row at this position stands for, as an edit spells it. None where it cannot stand."""
    row = rows[at]
    history = next(index for index, other in enumerate(rows) if other.kind is RowKind.HISTORY)
    after = next((other for other in rows[at + 1 :] if other.kind is not RowKind.MARKER), None)
    before = next((other for other in reversed(rows[:at]) if other.kind is not RowKind.MARKER), None)
    among_tools = before is not None and (before.kind is RowKind.TOOL or before.names == (TOOLS,))
    if row.kind is RowKind.TOOL:
        order = [other.names[0] for other in rows if other.kind is RowKind.TOOL]
        return ",".join(order) if among_tools and rows[at - 1] is before else None
    if at > history:
        still_inside = row.in_history and any(other.kind is RowKind.NEWEST_TURN for other in rows[at:])
        return HISTORY if still_inside else TURN
    if after is None or (after.kind is RowKind.TOOL and row.names != (TOOLS,)):
        return None
    if row.kind is RowKind.MARKER and (before is None or among_tools):
        return TOOLS if before else None
    if row.names == (TOOLS,) and before is None:
        return START
    return SYSTEM_END if after.kind is RowKind.HISTORY else BEFORE + after.names[0]


def plan_after_move(plan: Plan, row: Row, origin: str, place: str, home: str | None) -> Plan:
    """`origin` is where the row stood under `plan`, and `home` where it stands in the log as sent."""
    if place == origin:
        return plan
    if row.kind is RowKind.TOOL:
        return with_edit(plan, OrderTools((*place.split(","), UNLISTED)))
    if row.kind is RowKind.MARKER:
        return with_edit(with_edit(plan, Unmark(origin)), Mark(place))
    moves = [edit for edit in plan if isinstance(edit, Move)]
    # An earlier move of this section is replaced, unless a later one may have counted on it.
    undone = [move for move in moves if move.sections == row.names and (move.place == TURN or move is moves[-1])]
    plan = tuple(edit for edit in plan if edit not in undone)
    others = any(move.place != TURN for move in moves if move not in undone)
    return plan if place == HISTORY or (place == home and not others) else (*plan, Move(row.names, place))
