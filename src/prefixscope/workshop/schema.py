"""The `[lesson]` table of a lesson file. docs/lessons.md explains each key."""

from datetime import datetime
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

Language: TypeAlias = Literal["en", "zh"]

_Line = Annotated[str, Meta(min_length=1, max_length=300)]
_Prose = Annotated[str, Meta(min_length=1, max_length=3_000)]
_Share = Annotated[float, Meta(gt=0, le=1)]
_Rate = Annotated[int, Meta(ge=1, le=10**9)]


class _Table(Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class Wording(_Table):
    """All that a lesson says in one language."""

    title: _Line
    story: _Prose
    question: _Line
    choices: Annotated[list[_Line], Meta(min_length=2, max_length=6)]
    reveal: _Prose
    debrief: _Prose
    goal: _Line = ""
    hints: Annotated[list[_Line], Meta(max_length=9)] = []
    bills: list[_Line] = []


class Goal(_Table):
    """Edits are spelt as for `simulate`."""

    solution: _Line
    wrong: Annotated[list[_Line], Meta(max_length=20)] = []
    allow: list[_Line] = []
    hit_rate: _Share | None = None
    saving: _Share | None = None
    lost_tokens: Annotated[int, Meta(ge=0)] | None = None
    across: Annotated[datetime, Meta(tz=True)] | None = None


class Alternative(_Table):
    """Another way to send the same traffic, whose bill the debrief shows."""

    edits: _Line = ""
    changes: list[dict[str, Any]] | None = None


class Outline(_Table):
    answer: int
    opens_with: Literal["question", "goal"] = "question"
    conversations_a_day: _Rate | None = None
    prefill_rate: _Rate | None = None
    goal: Goal | None = None
    bills: Annotated[list[Alternative], Meta(max_length=6)] = []
    en: Wording | None = None
    zh: Wording | None = None
