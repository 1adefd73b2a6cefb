"""claude-trace: a line for each HTTP request and its response."""

from typing import Any

import msgspec
from msgspec import Raw

from prefixscope.dialects.wire import Body
from prefixscope.logs.calls import clean_url, http_call
from prefixscope.logs.exchange import Exchange
from prefixscope.logs.format import Format, Item, decode, has_fields
from prefixscope.logs.times import milliseconds_between, to_epoch


class _Request(msgspec.Struct):
    url: str
    timestamp: Any = None
    headers: Any = None
    body: dict[str, Raw] | list[Raw] | str | None = None


class _Response(msgspec.Struct):
    timestamp: Any = None
    status_code: Any = None
    status: Any = None
    body: Any = None
    body_raw: Any = None


class _Pair(msgspec.Struct):
    request: _Request
    response: _Response | None = None
    timestamp: Any = None
    logged_at: Any = None


class ClaudeTrace(Format):
    name = "claude-trace log"

    @staticmethod
    def recognises(fields: Body) -> bool:
        return has_fields(fields, "request", "url") and ("logged_at" in fields or has_fields(fields, "request", "body"))

    def read(self, text: Raw, origin: str) -> list[Item]:
        pair = decode(text, _Pair)
        request, response = pair.request, pair.response or _Response(status_code=0)
        start = to_epoch(request.timestamp or pair.timestamp or pair.logged_at)
        exchange = Exchange(origin=origin, url=clean_url(request.url), time=start)
        # The response is stamped when its headers arrive. `logged_at` can be hours off, so it gives no duration.
        waited = milliseconds_between(start, to_epoch(response.timestamp))
        exchange.ttft_ms, exchange.duration_ms = (waited, None) if response.body_raw else (None, waited)
        return http_call(
            exchange,
            request=request.body,
            response=response.body or response.body_raw,
            status=response.status or response.status_code,
            headers=request.headers,
        )
