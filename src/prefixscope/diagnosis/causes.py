"""Why tokens that were sent before were not read from the cache."""

from enum import StrEnum

from msgspec import Struct

from prefixscope.prompts.inert import inert_line


class Cause(StrEnum):
    VOLATILE_VALUE = "volatile_value"
    SYSTEM_EDITED = "system_edited"
    TOOLS_REORDERED = "tools_reordered"
    TOOLS_CHANGED = "tools_changed"
    KEY_ORDER = "key_order"
    HISTORY_EDITED = "history_edited"
    HISTORY_TRIMMED = "history_trimmed"
    CONTEXT_MOVED = "context_moved"
    REASONING_DROPPED = "reasoning_dropped"
    PROMPT_NOT_LOGGED = "prompt_not_logged"
    COLD_START = "cold_start"
    EXPIRED = "expired"
    NO_BREAKPOINT = "no_breakpoint"
    BREAKPOINT_MISPLACED = "breakpoint_misplaced"
    LOOKBACK_EXCEEDED = "lookback_exceeded"
    BELOW_MINIMUM = "below_minimum"
    CONCURRENT_WRITE = "concurrent_write"
    MODEL_CHANGED = "model_changed"
    PARAMETER_CHANGED = "parameter_changed"
    CACHE_KEY_CHANGED = "cache_key_changed"
    EVICTED = "evicted"
    UNEXPLAINED = "unexplained"


NEGLIGIBLE = 64
"""Fewer tokens than this between a cache entry and the end of a shared prefix are rounding, not a cause."""


class Blame(Struct, gc=False):
    """One cause of one request's miss. `before` and `after` are log text: show them through `advice.evidence`."""

    cause: Cause
    section: str | None = None
    before: str = ""
    after: str = ""
    size: float = 0.0
    """Where in the prompt it starts to block reuse."""
    subject: str = ""
    """The tool or parameter concerned."""
    others: int = 0
    """How many more tools were added or removed."""
    expected: bool = False
    """A compaction, which gives up the cache on purpose."""
    tokens: int = 0
    cost: float | None = None

    @property
    def name(self) -> str:
        return f"{self.cause} in {inert_line(self.section)}" if self.section else self.cause.value
