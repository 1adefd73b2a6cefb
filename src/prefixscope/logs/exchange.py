"""What every log format is read into."""

from enum import StrEnum

import msgspec

from prefixscope.dialects.wire import Body, Json
from prefixscope.prompts.usage import Usage

FAILED = "the call failed with an error"
BAD_BODY = "the request is not valid JSON, and may have been cut short"


class Loss(StrEnum):
    """Something that a log did not keep. It is stated, and never blamed as a cause."""

    MARKERS = "cache markers"
    KEY_ORDER = "key order"
    TEXT = "part of the text"
    TOOLS = "tool definitions"


class Exchange(msgspec.Struct, kw_only=True):
    """One call to a model, as a log recorded it."""

    origin: str
    """Where it was read, such as `calls.jsonl:12`."""
    body: Body | None = None
    """The request in a provider's own shape; None where the log has usage only."""
    damaged: bool = False
    """It has no body because the logged one cannot be parsed."""
    response: Json | None = None
    """The response in the provider's unstreamed shape."""
    url: str | None = None
    """Without user name, password or query."""
    time: float | None = None
    """The start of the call, in epoch seconds."""
    ttft_ms: float | None = None
    duration_ms: float | None = None
    session: str | None = None
    service: str | None = None
    model: str | None = None
    """For logs that keep the model outside the body and the response."""
    usage: Usage | None = None
    """For logs with usage fields of their own. It outranks the response's usage."""
    betas: str | None = None
    """The `anthropic-beta` header."""
    lost: frozenset[Loss] = frozenset()
    compacted: bool = False
    """The log says that the history was summarised just before this call."""
    call_id: str | None = None
    """The same for every record of one call, so that it is counted once."""
    note: str | None = None
    """A doubt about how the call was read, to be told to the user once. It never quotes the log."""


class Skipped(msgspec.Struct, frozen=True):
    """A record that was left out of the figures, and why."""

    origin: str
    reason: str
    harmless: bool = False
    """It was never billed, or is counted elsewhere, so no figure lacks it."""
