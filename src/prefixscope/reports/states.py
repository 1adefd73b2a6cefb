"""The four states of a token as glyphs, and as a bar to scale."""

from collections.abc import Sequence

from prefixscope.diagnosis.side_by_side import State

GLYPHS = {State.READ: "█", State.MISSED: "▓", State.WASTED_TAIL: "▒", State.NEW: "░"}
STATE_NAMES = {State.READ: "read", State.MISSED: "missed", State.WASTED_TAIL: "wasted tail", State.NEW: "new"}


def shares(amounts: Sequence[int], width: int) -> list[int]:
    """Cells in proportion to the amounts. Any amount over a hundredth of the whole gets at least one."""
    total = sum(amounts)
    if not total:
        return [*[0] * (len(amounts) - 1), width]
    exact = [amount * width / total for amount in amounts]
    cells = [max(int(share), amount * 100 > total) for share, amount in zip(exact, amounts, strict=True)]
    while (spare := width - sum(cells)) != 0:
        step = 1 if spare > 0 else -1
        candidates = [at for at in range(len(cells)) if step > 0 or cells[at] > 1] or [cells.index(max(cells))]
        cells[max(candidates, key=lambda at: step * (exact[at] - cells[at]))] += step
    return cells


def bar(states: Sequence[int], width: int) -> str:
    return "".join(GLYPHS[state] * cells for state, cells in zip(State, shares(states, width), strict=True))
