"""LiteLLM: the payload that logging callbacks receive, and rows of the proxy's spend log."""

import re
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Raw

from prefixscope.dialects.usage import read_usage
from prefixscope.dialects.wire import Body, Json, count, dig, dump, join_items, parse, split_items, to_body
from prefixscope.logs.calls import clean_url, has_prompt, is_damaged, request_body, settle
from prefixscope.logs.exchange import FAILED, Exchange, Loss, Skipped
from prefixscope.logs.format import Format, Item, as_name, as_object, decode, embedded, value_of
from prefixscope.logs.messages import is_fragment
from prefixscope.logs.times import milliseconds_between, to_epoch
from prefixscope.prompts.usage import Usage

_MODEL_CALL = re.compile(r"completion|messages|responses|generate_content|pass_?through|^$")
_CUT_TEXT = (b"litellm_truncated", b"truncated by litellm", b"[base64_data truncated", b"REDACTED_BY_LITELM")
_GENERATED_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class _Row(msgspec.Struct):
    call_type: str | None
    start: Any = msgspec.field(name="startTime")
    first_token: Any = msgspec.field(default=None, name="completionStartTime")
    end: Any = msgspec.field(default=None, name="endTime")
    id: Any = None
    request_id: Any = None
    session_id: Any = None
    trace_id: Any = None
    status: Any = None
    cache_hit: Any = None
    stream: Any = None
    model: Any = None
    api_base: Any = None
    prompt_tokens: Any = None
    completion_tokens: Any = None
    metadata: Any = None
    response: Any = None
    messages: Raw = Raw(b"null")
    model_parameters: dict[str, Raw] | str | None = None
    proxy_server_request: dict[str, Raw] | str | None = None


class LiteLlm(Format):
    name = "LiteLLM log"

    @staticmethod
    def recognises(fields: Body) -> bool:
        return "call_type" in fields and "startTime" in fields

    def read(self, text: Raw, origin: str) -> list[Item]:
        row = decode(text, _Row)
        if not _MODEL_CALL.search(row.call_type or ""):
            return []
        if row.status == "failure":
            return [Skipped(origin, FAILED, harmless=True)]
        if str(row.cache_hit).lower() == "true":
            return [Skipped(origin, "answered from LiteLLM's own response cache, without a call", harmless=True)]
        start, response = to_epoch(row.start), as_object(row.response)
        exchange = Exchange(
            origin=origin,
            response=response or None,
            url=_host_of(row.api_base),
            time=start,
            ttft_ms=milliseconds_between(start, to_epoch(row.first_token)) if row.stream else None,
            duration_ms=milliseconds_between(start, to_epoch(row.end)),
            session=as_name(row.session_id) or as_name(row.trace_id),
            model=as_name(row.model),
            usage=_usage(row, response),
        )
        if call := as_name(row.id or row.request_id):
            exchange.call_id = f"{call} {start}"
        _set_body(exchange, row)
        exchange.damaged = not exchange.body and any(map(is_damaged, (row.proxy_server_request, parse(row.messages))))
        if exchange.body is None and exchange.usage is None:
            return [Skipped(origin, "the record has neither a prompt nor token counts")]
        # A trace id that the caller did not set is new for each call. The prompts then show the sessions better.
        if exchange.body and not row.session_id and _GENERATED_ID.fullmatch(exchange.session or ""):
            exchange.session = None
        return [settle(exchange)]


def _host_of(api_base: Any) -> str | None:
    """Without the path, which shows the provider's dialect where the log holds the caller's."""
    url = clean_url(api_base)
    return url and (urlsplit(url)._replace(path="").geturl() or None)


def _usage(row: _Row, response: Json) -> Usage | None:
    metadata = as_object(row.metadata)
    totals = {"prompt_tokens": row.prompt_tokens, "completion_tokens": row.completion_tokens}
    extra = as_object(metadata.get("additional_usage_values"))
    for fields in (as_object(metadata.get("usage_object")), as_object(response.get("usage")), totals | extra):
        if usage := read_usage({"usage": fields}):
            by_lifetime = dig(fields, "prompt_tokens_details", "cache_creation_token_details")
            long = count(dig(by_lifetime, "ephemeral_1h_input_tokens"))
            return msgspec.structs.replace(usage, write_long=usage.write_long or long)
    return None


def _set_body(exchange: Exchange, row: _Row) -> None:
    stored = request_body(row.proxy_server_request)
    body = request_body(bytes(stored["body"])) if stored and "body" in stored else stored or _callback_body(row)
    if not body or not has_prompt(body):
        return
    text = b"".join(body.values())
    is_cut = any(mark in text for mark in _CUT_TEXT)
    if b'"redacted-by-litellm"' in text or (not is_cut and is_fragment(body, exchange.usage)):
        return
    if "metadata" in body:
        # The proxy adds the caller's key and headers here.
        user = dig(value_of(body, "metadata"), "user_id")
        body["metadata"] = Raw(dump({"user_id": user} if user else {}))
    exchange.body = body
    # The database's JSON columns sort their keys.
    exchange.lost = frozenset(loss for loss, lost in ((Loss.KEY_ORDER, stored), (Loss.TEXT, is_cut)) if lost)


def _callback_body(row: _Row) -> Body | None:
    prompt, call_type = bytes(row.messages), row.call_type or ""
    if prompt.startswith(b'"'):
        prompt = dump(embedded(parse(prompt)))
    if not prompt.startswith((b"[", b'"')) or prompt in (b"[]", b'""'):
        return None
    body = (request_body(row.model_parameters) or {}) | to_body({"model": row.model})
    if "responses" in call_type:
        return body | {"input": Raw(prompt)}
    if prompt.startswith(b'"'):
        return body | {"prompt": Raw(prompt)}
    if "anthropic_messages" not in call_type:
        return body | {"messages": Raw(prompt)}
    # The messages are Anthropic's, with the system prompt put in front of them as if it were one.
    messages = split_items(prompt)
    has_system = dig(first := parse(messages[0]), "role") == "system"
    system = {"system": Raw(dump(first["content"]))} if has_system else {}
    return {"system": Raw(b"[]")} | body | system | {"messages": join_items(messages[has_system:])}
