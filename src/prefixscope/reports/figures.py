"""How numbers are written, on the screen and in every report."""

from collections.abc import Sequence
from datetime import UTC, datetime

from prefixscope.caches.simulator import Totals
from prefixscope.diagnosis.side_by_side import State

UNKNOWN = "unknown"
DAYS_IN_MONTH = 30
DEFAULT_DAILY_REQUESTS = 100_000
GLYPHS = {State.READ: "█", State.MISSED: "▓", State.WASTED_TAIL: "▒", State.NEW: "░"}
STATE_NAMES = {State.READ: "read", State.MISSED: "missed", State.WASTED_TAIL: "wasted tail", State.NEW: "new"}


def money(dollars: float | None) -> str:
    if dollars is None:
        return UNKNOWN
    size = abs(dollars)
    digits = 0 if size >= 1_000 else 2 if size >= 0.1 or size < 5e-9 else 3 if size >= 0.01 else 4
    if 5e-9 <= size < 5e-5:
        return f"{'-' * (dollars < 0)}<$0.0001"
    return f"{'-' * (dollars <= -5e-9)}${size:,.{digits}f}"


def percent(rate: float | None) -> str:
    if rate is None:
        return UNKNOWN
    return f"{rate:.1%}" if 0.995 <= rate < 1 or 0 < rate < 0.005 else f"{rate:.0%}"


def seconds(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    size = abs(amount)
    if size < 120:
        return f"{amount:.{2 if size < 10 else 0}f} s"
    return f"{amount / 60:.0f} min" if size < 7_200 else f"{amount / 3_600:,.1f} h"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def moment(time: float, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    """In UTC."""
    return datetime.fromtimestamp(time, UTC).strftime(pattern)


def per_month(amount: float, totals: Totals, daily_requests: int) -> float:
    """Scales an amount from the log's requests to a month of that many a day."""
    return amount / totals.requests * daily_requests * DAYS_IN_MONTH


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
