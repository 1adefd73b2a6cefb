"""The many ways in which logs write times."""

import math
import re
import warnings
from datetime import UTC, datetime
from typing import Any

from prefixscope.logs.format import AmbiguousError, UnusableError

_YEAR_5000 = 95_617_584_000
_NUMBER = re.compile(r"\d+(\.\d*)?([eE][+-]?\d+)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)[./-](\d\d?)[./-]\d\d")
_COMPACT_DATE = re.compile(r"20\d{12}")
_ADVICE = "write it as ISO 8601 (2026-04-17T14:32:08Z) or epoch seconds"


def to_epoch(value: Any) -> float | None:
    """Epoch seconds, from date text or an epoch number in any unit down to nanoseconds. No zone means UTC."""
    if type(value) in (int, float) and 0 <= value < _YEAR_5000:
        return float(value)
    if isinstance(value, str | int) and _COMPACT_DATE.fullmatch(digits := str(value)):
        value = f"{digits[:8]}T{digits[8:]}"
    if isinstance(value, str):
        value = value.strip()
        value = float(value) if _NUMBER.fullmatch(value) else _from_text(value) if value else None
    if value is None:
        return None
    if isinstance(value, datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, int | float) and not isinstance(value, bool):
        for per_second in (1, 1e3, 1e6, 1e9):
            if 0 <= value < _YEAR_5000 * per_second:
                return value / per_second
    raise UnusableError(f"the time cannot be read; {_ADVICE}")


def to_milliseconds(value: Any) -> float | None:
    """A duration, or None where the log has none that makes sense."""
    if value is None:
        return None
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        value = float(value)
    return float(value) if isinstance(value, int | float) and 0 <= value < math.inf else None


def milliseconds_between(start: float | None, end: float | None) -> float | None:
    return None if start is None or end is None else to_milliseconds(round((end - start) * 1000, 3))


def _from_text(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    if (date := _DAY_AND_MONTH.search(text)) and int(date[1]) != int(date[2]) and max(map(int, date.groups())) <= 12:
        raise AmbiguousError(f"the date may have the day or the month first; {_ADVICE}")
    from dateutil import parser

    # dateutil reads "GMT+2" as POSIX does, two hours west. Logs mean east.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", re.sub(r"\s*(\(.*\)|\[.*\])$", "", text[:100]))
    text = re.sub(r"(?<=[+-]\d{4}) [A-Z]+$", "", text)  # Go adds the zone's name after its offset.
    text = re.sub(r"(?<=/\d{4}):", " ", text)  # The form of web servers' logs: 17/Apr/2026:14:32:08
    try:
        with warnings.catch_warnings(action="error"):
            moment = parser.parse(text, default=datetime(1, 1, 1))
        if moment.year > 1:
            return moment
    except (ValueError, ArithmeticError, Warning):
        pass
    raise UnusableError(f"the time cannot be read; {_ADVICE}")
