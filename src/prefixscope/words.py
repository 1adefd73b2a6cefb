"""How numbers and lists are written, on the screen and in every report."""

from collections.abc import Sequence
from datetime import UTC, datetime

UNKNOWN = "unknown"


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
    return f"{amount / 60:.0f} min" if size < 7_200 else f"{amount / 3_600:,.1f} h".replace(".0", "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def moment(time: float, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    """In UTC."""
    return datetime.fromtimestamp(time, UTC).strftime(pattern)


def short(count: float) -> str:
    """1.2k, 34k, 5.6M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(count) >= size * 0.9995:
            return f"{count / size:.{int(abs(count) < 9.95 * size)}f}{suffix}"
    return f"{count:.{int(0 < abs(count) < 9.95 and count % 1 > 0)}f}"


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
