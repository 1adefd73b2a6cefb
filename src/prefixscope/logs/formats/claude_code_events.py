"""Claude Code's OpenTelemetry log events: API bodies where they are switched on, and usage otherwise."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from prefixscope.dialects.usage import usage_of
from prefixscope.dialects.wire import Json
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.format import Item, as_name, attempt
from prefixscope.logs.formats.raw_bodies import UNANSWERED, file_beside, load, pair_bodies
from prefixscope.logs.times import to_epoch, to_milliseconds

_CUT_SHORT = "Bodies inside log events stop at 60 KB. Set OTEL_LOG_RAW_API_BODIES=file:<dir> to keep them whole."


class _Event(NamedTuple):
    attributes: Json
    origin: str


class ClaudeCodeEvents:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._requests: dict[Any, _Event] = {}
        self._responses: list[_Event] = []
        self._counts: list[_Event] = []
        self._counts_by_id: dict[str | None, Json] = {}
        self._has_bodies = False

    def add(self, attributes: Json, origin: str) -> None:
        event = _Event(attributes, origin)
        match str(attributes.get("event.name")).removeprefix("claude_code."):
            case "api_request_body":
                self._requests[as_name(attributes.get("request_body_id")) or origin] = event
                self._has_bodies = True
            case "api_response_body":
                self._responses.append(event)
                self._has_bodies = True
            case "api_request":
                self._counts.append(event)
                self._counts_by_id[as_name(attributes.get("request_id")) or origin] = attributes

    def flush(self) -> Iterator[Item]:
        responses, counts = self._responses, self._counts
        self._responses, self._counts = [], []
        for attributes, origin in responses if self._has_bodies else counts:
            yield from attempt(self._read_pair if self._has_bodies else _read_counts, attributes, origin)

    def unanswered(self) -> list[Item]:
        return [Skipped(event.origin, UNANSWERED, harmless=True) for event in self._requests.values()]

    def _read_pair(self, response: Json, origin: str) -> list[Item]:
        request = self._requests.pop(as_name(response.get("request_body_id")), _Event({}, origin)).attributes
        exchange = _from_counts(response | self._counts_by_id.get(as_name(response.get("request_id")), {}), origin)
        exchange.time = to_epoch(request.get("event.timestamp")) or exchange.time
        if str(request.get("body_truncated")).lower() == "true":
            exchange.note = _CUT_SHORT
        item = pair_bodies(exchange, self._body(request), self._body(response))
        if exchange.response and exchange.response.get("usage"):
            exchange.usage = None  # The response's own usage has more detail.
        return [item]

    def _body(self, attributes: Json) -> str | bytes | None:
        return attributes.get("body") or load(file_beside(self._path, attributes.get("body_ref")))


def _read_counts(attributes: Json, origin: str) -> list[Item]:
    exchange = _from_counts(attributes, origin)
    # Side calls and sub-agents share the session id, but have histories of their own.
    exchange.session = "/".join(filter(None, (exchange.session, as_name(attributes.get("query_source"))))) or None
    return [exchange if exchange.usage else Skipped(origin, "the event has no token counts")]


def _from_counts(event: Json, origin: str) -> Exchange:
    end, duration = to_epoch(event.get("event.timestamp")), to_milliseconds(event.get("duration_ms"))
    read, write = event.get("cache_read_tokens"), event.get("cache_creation_tokens")
    long = write if event.get("cache_ttl") == "1h" else None
    return Exchange(
        origin=origin,
        time=end and end - (duration or 0) / 1000,
        duration_ms=duration,
        session=as_name(event.get("session.id")),
        model=as_name(event.get("model")),
        usage=usage_of(event.get("input_tokens"), read, write, long, event.get("output_tokens"), inclusive=False),
        call_id=as_name(event.get("request_id")),
    )
