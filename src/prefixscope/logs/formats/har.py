"""HAR, the HTTP archive that proxies and browsers save. The splitter passes its entries one at a time."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw

from prefixscope.dialects.wire import Body, parse
from prefixscope.logs.calls import clean_url, from_base64, http_call, request_body
from prefixscope.logs.exchange import Exchange
from prefixscope.logs.format import Format, Item, attempt_each, decode, embedded, has_fields
from prefixscope.logs.sockets import socket_calls
from prefixscope.logs.times import to_epoch, to_milliseconds


class _Content(msgspec.Struct):
    text: str | None = None
    encoding: Any = None

    def body(self) -> str | bytes | None:
        if self.encoding != "base64" or not self.text:
            return self.text
        # Polly.JS stores a JSON array of chunks, each encoded on its own.
        return b"".join(map(from_base64, parse(self.text) if self.text.startswith("[") else [self.text]))


class _Request(msgspec.Struct, rename="camel"):
    url: str
    method: str = "POST"
    headers: Any = None
    post_data: _Content | None = None


class _Response(msgspec.Struct):
    status: Any = 0
    content: _Content | None = None


class _Entry(msgspec.Struct, rename="camel"):
    request: _Request | None = None
    response: _Response | None = None
    started_date_time: Any = None
    time: Any = None
    timings: dict[str, Any] | None = None
    frames: list[dict[str, Any]] | None = msgspec.field(default=None, name="_webSocketMessages")
    log: dict[str, Raw] | None = None
    """Set on a whole archive, whose opening was too unusual for the splitter."""


class Har(Format):
    name = "HAR file"

    @staticmethod
    def recognises(fields: Body) -> bool:
        return ("startedDateTime" in fields and "request" in fields) or has_fields(fields, "log", "entries")

    def read(self, text: Raw, origin: str) -> Iterable[Item]:
        entry = decode(text, _Entry)
        if entry.request is None:
            return attempt_each(self.read, decode((entry.log or {})["entries"], list[Raw]), origin)
        request, response = entry.request, entry.response or _Response()
        if not (request.method.upper() == "POST" or entry.frames or (request.post_data and request.post_data.text)):
            return []
        exchange = Exchange(origin=origin, url=clean_url(request.url), time=to_epoch(entry.started_date_time))
        if entry.frames:
            return _read_socket(exchange, entry.frames, request.headers)
        reply = response.content.body() if response.content else None
        exchange.duration_ms = to_milliseconds(entry.time)
        # Recorders that buffer the reply give no time for receiving it, and then its start is unknown.
        if exchange.duration_ms and (receiving := to_milliseconds((entry.timings or {}).get("receive"))):
            exchange.ttft_ms = to_milliseconds(exchange.duration_ms - receiving) if _is_stream(reply) else None
        return http_call(
            exchange,
            request=request.post_data and request.post_data.body(),
            response=reply,
            status=response.status,
            headers=request.headers,
        )


def _is_stream(reply: str | bytes | None) -> bool:
    return isinstance(reply, str) and reply.startswith(("data:", "event:"))


def _read_socket(connection: Exchange, frames: list[dict[str, Any]], headers: Any) -> list[Item]:
    sent = [
        (body, to_epoch(frame.get("time")))
        for frame in frames
        if frame.get("type") == "send" and (body := request_body(frame.get("data")))
    ]
    received = [embedded(frame.get("data")) for frame in frames if frame.get("type") == "receive"]
    return list(socket_calls(connection, sent, received, headers))
