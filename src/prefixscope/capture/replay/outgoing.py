"""Turn a log's calls into the requests that a replay sends."""

import re
from collections import Counter
from collections.abc import Iterable

import httpx
from msgspec import Raw, Struct

from prefixscope.caches.call import Call
from prefixscope.capture.credentials import Scrubber
from prefixscope.capture.replay.apis import APIS, Budgets, Target
from prefixscope.capture.replay.destination import Destination
from prefixscope.capture.replay.side_effects import SERVER_TOOL_FIELDS, uses_server_tools
from prefixscope.dialects.base import Dialect
from prefixscope.dialects.detect import ANTHROPIC, RESPONSES, detect_dialect
from prefixscope.dialects.wire import (
    Body,
    Json,
    as_list,
    dump,
    elements,
    from_body,
    join_fields,
    join_items,
    parse,
    to_body,
    without,
)
from prefixscope.logs.calls import clean_url
from prefixscope.logs.exchange import Exchange
from prefixscope.traffic.drafts import UNKNOWN_MODEL

# Arguments of an SDK or a gateway. Some would tell a gateway to pass the call on to an address from the log.
_CLIENT_FIELDS = ("api_base", "base_url", "timeout", "betas", "model", "modelId", "stream")
_BETA = re.compile(r"(?!oauth)[A-Za-z0-9._-]+")


class Shaping(Struct, kw_only=True):
    """The user's choices about what is sent."""

    cap: int
    model: str | None = None
    server_tools: bool = False
    limit: int | None = None


class Outgoing(Struct, eq=False):
    logged: Call
    """The call in the log, under the plan."""
    dialect: Dialect
    url: httpx.URL
    body: Body
    betas: str | None
    cap: int

    @property
    def number(self) -> int:
        return self.logged.request.number

    def request(self, destination: Destination) -> httpx.Request:
        content = join_fields(self.body)
        headers = destination.headers(self.dialect) | ({"anthropic-beta": self.betas} if self.betas else {})
        return httpx.Request("POST", self.url, headers=headers, content=content)

    def exchange(self) -> Exchange:
        """The call as the destination gets it."""
        return Exchange(origin=f"request {self.number}", body=self.body, url=clean_url(str(self.url)), betas=self.betas)


class _UnsendableError(Exception):
    """Its message completes "N requests left out:"."""


class Outbox:
    """The requests to send, in order, and how many were left out for each reason."""

    def __init__(
        self, calls: list[Call], exchanges: Iterable[Exchange], destination: Destination, shaping: Shaping
    ) -> None:
        """`exchanges` holds the body of each call whose prompt was logged."""
        self.requests: list[Outgoing] = []
        self.left_out: Counter[str] = Counter()
        self._destination = destination
        self._shaping = shaping
        self._budgets = Budgets()
        self._stored: dict[str, list[Raw]] = {}
        bodies = iter(exchanges)
        for call in calls:
            if len(self.requests) == shaping.limit:
                break
            try:
                self.requests.append(self._outgoing(call, next(bodies, None) if call.request.logged else None))
            except _UnsendableError as reason:
                self.left_out[str(reason)] += 1
            except (TypeError, AttributeError, RecursionError):
                self.left_out["a field has a shape that no provider takes"] += 1

    def _outgoing(self, call: Call, exchange: Exchange | None) -> Outgoing:
        if not exchange or not exchange.body or not (dialect := detect_dialect(exchange.body, exchange.url or "")):
            raise _UnsendableError("the prompt is not in the log")
        if not self._destination.takes(dialect):
            raise _UnsendableError(f"{self._destination.name} does not take the {dialect.name} format")
        if state := dialect.hidden_state(exchange.body):
            raise _UnsendableError(f"the log lacks {state}")
        body = (
            self._with_stored_turns(exchange.body, exchange.response or {}) if dialect is RESPONSES else exchange.body
        )
        if not self._shaping.server_tools and uses_server_tools(body, dialect):
            raise _UnsendableError("the server could search, run code or call MCP servers; --server-tools allows that")

        api = APIS[dialect]
        model = self._shaping.model or _logged_model(call, body)
        if api.model_in_path and not model:
            raise _UnsendableError("the log names no model; give one with --model")
        verbatim = (*dialect.tools_keys, *dialect.system_keys, dialect.history_key, *SERVER_TOOL_FIELDS)
        options = Scrubber(()).clean(from_body(without(body, (*verbatim, *_CLIENT_FIELDS))))
        cap = max(self._shaping.cap, api.least_cap) + self._budgets.shrink(options)
        named = {"model": model} if model and not api.model_in_path else {}
        shaped = to_body(named | api.shape(options, Target(model, cap, self._destination.is_openai)))
        shaped |= {key: value for key, value in body.items() if key in verbatim}
        betas = _betas(exchange.betas, body) if dialect is ANTHROPIC else None
        return Outgoing(call, dialect, self._destination.endpoint(dialect, model or ""), shaped, betas, cap)

    def _with_stored_turns(self, body: Body, response: Json) -> Body:
        """Spell out the turns that `previous_response_id` stands for: the replay's own replies are cut short."""
        items = [_as_item(raw) for raw in elements(body.get("input"))]
        if previous := parse(body.get("previous_response_id", b"null")):
            if previous not in self._stored:
                raise _UnsendableError("the log lacks the earlier turns that the server holds")
            items = [*self._stored[previous], *items]
            body = without(body, ("previous_response_id",)) | {"input": join_items(items)}
        warm_up = parse(body.get("generate", b"true")) is False
        if response.get("id") and (warm_up or response.get("output")):
            self._stored[response["id"]] = [*items, *(Raw(dump(item)) for item in response.get("output") or ())]
        if warm_up:
            raise _UnsendableError("warm-up calls for a WebSocket have no HTTP form")
        return body


def _as_item(raw: Raw) -> Raw:
    return raw if bytes(memoryview(raw)[:1]) == b"{" else Raw(dump({"role": "user", "content": parse(raw)}))


def _logged_model(call: Call, body: Body) -> str | None:
    """The name that was asked for, which may be a deployment's, unless the plan changes the model."""
    planned = call.prompt.setup.model
    if planned != call.request.prompt.setup.model:
        return planned
    asked = parse(body.get("model") or body.get("modelId") or b"null") or planned
    return None if asked == UNKNOWN_MODEL else str(asked)


def _betas(header: str | None, body: Body) -> str | None:
    """Without the one for a subscription's sign-in, since a replay sends a key."""
    in_body = (name for key in ("betas", "anthropic_beta") if key in body for name in as_list(parse(body[key])))
    names = (str(name).strip() for name in (*(header or "").split(","), *in_body))
    return ",".join(dict.fromkeys(filter(_BETA.fullmatch, names))) or None
