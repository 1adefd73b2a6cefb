"""The tables of a scenario file. docs/scenarios.md explains each key."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from prefixscope.logs.scenario.limits import MAX_DURATION_DAYS, MAX_REQUESTS
from prefixscope.logs.scenario.source import Place
from prefixscope.logs.scenario.templates import Template

Count = Annotated[int, Meta(ge=1, le=MAX_REQUESTS)]
Choices = Annotated[list[str], Meta(min_length=1)]

_UNIT_MS = {"ms": 1, "s": 1_000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(ms|s|m|h|d)")


class Duration:
    """A time such as `90s`, or a range such as `10s-2m` to draw from. Raises ValueError."""

    def __init__(self, text: object) -> None:
        ends = []
        for end in str(text).split("-", 1):
            if not (match := _DURATION.fullmatch(end.strip())):
                raise ValueError('expected a time such as "90s" or a range such as "10s-2m" (ms, s, m, h or d)')
            ends.append(round(float(match[1]) * _UNIT_MS[match[2]]))
        self.shortest_ms, self.longest_ms = min(ends), max(ends)
        if self.longest_ms > MAX_DURATION_DAYS * _UNIT_MS["d"]:
            raise ValueError(f"a time may be at most {MAX_DURATION_DAYS} days")


class Variable(Struct, kw_only=True):
    per: Literal["session", "turn", "request"] = "request"
    clock: Annotated[str, Meta(max_length=100)] | None = None
    cycle: Choices | None = None
    random: Choices | None = None
    digits: Annotated[int, Meta(ge=1, le=32)] | None = None
    toggle: str | None = None


class Tool(Struct, kw_only=True):
    description: str
    parameters: dict[str, Any] = {}
    optional: list[str] = []


class Turn(Struct, kw_only=True):
    """One request, and what the model does with it."""

    user: Template | None = None
    reply: Template | None = None
    call: str | None = None
    input: dict[str, Any] = {}
    result: Template | None = None
    wait: Duration | None = None
    subagent: str | None = None
    fork: bool = False


class Prompt(Struct, kw_only=True):
    model: Template
    api: Literal["anthropic", "openai"] | None = None
    sections: list[str] | None = None
    tools: list[str] | None = None
    shuffle_tools: Literal["never", "session", "request"] = "never"
    tool_order: list[str] | None = None
    markers: Annotated[list[str], Meta(max_length=4)] = field(default_factory=lambda: ["system", "newest"])
    lifetime: Literal["5m", "1h"] = "5m"
    max_history: Count | None = None
    trim_to: Annotated[int, Meta(ge=0)] | None = None
    summary: Template | None = None
    rewrite_summary: bool = False


class Condition(Struct, kw_only=True):
    from_request: Count = 1
    from_turn: Count = 1
    conversation: str | None = None


class Change(Struct, kw_only=True):
    when: Condition
    prompt: dict[str, Any]
    """Values for some of Prompt's fields."""
    variables: dict[str, Variable]


class Traffic(Struct, kw_only=True):
    start: datetime = datetime(2026, 4, 17, 9, tzinfo=UTC)
    conversations: Choices | None = None
    sessions: Count | None = None
    turns: Count | None = None
    session_gap: Duration = Duration("20s-60s")
    turn_gap: Duration = Duration("10s-40s")
    tool_gap: Duration = Duration("2s-5s")
    ttft: Duration | None = None
    duration: Duration | None = None
    seed: int = 0


@dataclass(frozen=True)
class Scenario:
    """A whole file, merged with its base and checked."""

    place: Place
    prompt: Prompt
    variables: dict[str, Variable]
    sections: dict[str, Template]
    tools: dict[str, dict[str, Any]]
    """Each tool's `description` and `schema`, with templates for their strings."""
    conversations: dict[str, list[Turn]]
    changes: list[Change]
    traffic: Traffic

    def subagents(self) -> list[str]:
        """The conversations that some turn starts as a sub-agent."""
        started = {turn.subagent for turns in self.conversations.values() for turn in turns}
        return [name for name in self.conversations if name in started]
