"""The Responses API over a WebSocket, where one connection carries many calls."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import msgspec

from prefixscope.dialects.streams import assemble
from prefixscope.dialects.wire import Body, Json, dig
from prefixscope.logs.calls import has_prompt, settle
from prefixscope.logs.exchange import Exchange
from prefixscope.logs.format import Item, value_of
from prefixscope.logs.times import to_epoch

_LAST_EVENTS = ("response.completed", "response.failed", "response.incomplete", "error")


def socket_calls(
    connection: Exchange, sent: list[tuple[Body, float | None]], received: list[Any], headers: Any
) -> Iterator[Item]:
    """A connection serves one call at a time, so requests and replies pair up in order."""
    requests = [(body, time) for body, time in sent if value_of(body, "type") == "response.create" and has_prompt(body)]
    for number, (request, response) in enumerate(zip_longest(requests, _replies(received)), 1):
        if request is None:
            return
        body, time = request
        exchange = msgspec.structs.replace(
            connection,
            origin=f"{connection.origin}#{number}",
            body=body,
            response=response,
            time=time or to_epoch(dig(response, "created_at")) or connection.time,
        )
        yield settle(exchange, 200 if response else 0, headers)


def _replies(events: list[Any]) -> Iterator[Json | None]:
    start = 0
    for end, event in enumerate(events, 1):
        if dig(event, "type") in _LAST_EVENTS:
            yield assemble(events[start:end])
            start = end
    yield assemble(events[start:])
