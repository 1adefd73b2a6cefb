"""claude-tap: plain records, and the compact bundle in which repeated parts are stored once."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import msgspec
from msgspec import Raw

from prefixscope.dialects.wire import Body, Json, dig, dump, parse
from prefixscope.logs.calls import clean_url, http_call
from prefixscope.logs.exchange import Exchange
from prefixscope.logs.format import Format, Item, UnusableError, attempt_each, decode, fields_of, has_fields
from prefixscope.logs.sockets import socket_calls
from prefixscope.logs.times import to_epoch, to_milliseconds

_BUNDLE, _WRAPPER, _REFERENCE = (f"__claude_tap_{name}__" for name in ("compact_trace", "compact_record", "blob_ref"))


class _Request(msgspec.Struct):
    path: str
    headers: Any = None
    body: dict[str, Raw] | list[Raw] | str | None = None
    ws_events: list[dict[str, Raw]] | None = None


class _Response(msgspec.Struct):
    status: Any = 0
    body: Any = None
    # Events repeat what the body holds, so they are parsed only when it is missing.
    sse_events: Raw = Raw(b"null")
    ws_events: Raw = Raw(b"null")


class _Record(msgspec.Struct):
    request: _Request | None = None
    response: _Response | None = None
    timestamp: Any = None
    duration_ms: Any = None
    transport: Any = None
    upstream_base_url: str | None = None
    # A bundle has only these.
    records: list[Raw] | None = None
    blobs: dict[str, Raw] = {}


class ClaudeTap(Format):
    name = "claude-tap trace"

    @staticmethod
    def recognises(fields: Body) -> bool:
        return _BUNDLE in fields or has_fields(fields, "request", "path", "body")

    def read(self, text: Raw, origin: str) -> Iterable[Item]:
        record = decode(text, _Record)
        if record.records is None:
            return _read_record(record, origin)
        blob = cache(lambda digest: fields_of(record.blobs[digest])["payload"])
        return attempt_each(partial(read_compact, blob), record.records, origin)


def read_compact(blob: Callable[[str], Raw], text: Raw | bytes, origin: str) -> list[Item]:
    """A record that may refer to blobs. Their text is put in place without being parsed."""
    wrapped: Json = parse(text)
    if _WRAPPER in wrapped:
        record = wrapped["record"]
        for reference in wrapped[_WRAPPER].get("refs") or []:
            *steps, last = (step.replace("~1", "/").replace("~0", "~") for step in reference["path"].split("/")[1:])
            holder = record
            for step in steps:
                holder = holder[int(step) if isinstance(holder, list) else step]
            key = int(last) if isinstance(holder, list) else last
            try:
                holder[key] = blob(holder[key][_REFERENCE]["hash"])
            except KeyError:
                raise UnusableError("a part of the request is missing from the trace") from None
        text = _dump_with_raw(record)
    return _read_record(decode(text, _Record), origin)


def _dump_with_raw(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        # The encoder that takes lone surrogates does not take Raw, so the value is written part by part.
        if isinstance(value, dict):
            return b"{%b}" % b",".join(dump(key) + b":" + _dump_with_raw(item) for key, item in value.items())
        return b"[%b]" % b",".join(map(_dump_with_raw, value)) if isinstance(value, list) else dump(value)


def _read_record(record: _Record, origin: str) -> list[Item]:
    request, response = record.request, record.response or _Response()
    if request is None:
        raise UnusableError("the record has no request")
    end = to_epoch(record.timestamp)
    exchange = Exchange(origin=origin, url=clean_url((record.upstream_base_url or "").rstrip("/") + request.path))
    if record.transport == "websocket":
        # The duration counts from the opening of the socket, so it says nothing about one call.
        exchange.time = to_epoch(dig(response.body, "created_at")) or end
        if request.ws_events:
            sent: list[tuple[Body, float | None]] = [(body, None) for body in request.ws_events]
            if received := parse(response.ws_events):
                return list(socket_calls(exchange, sent, received, request.headers))
    else:
        exchange.duration_ms = to_milliseconds(record.duration_ms)
        exchange.time = end and end - (exchange.duration_ms or 0) / 1000
    reply = response.body or parse(response.sse_events) or parse(response.ws_events)
    return http_call(exchange, request=request.body, response=reply, status=response.status, headers=request.headers)
