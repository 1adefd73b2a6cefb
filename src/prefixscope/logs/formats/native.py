"""The native log: JSON Lines of request bodies, bare or in an envelope."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from prefixscope.dialects.wire import Body, dump
from prefixscope.logs import calls
from prefixscope.logs.exchange import BAD_BODY, Exchange
from prefixscope.logs.format import (
    FAULTS,
    AmbiguousError,
    Format,
    Item,
    UnusableError,
    as_name,
    decode,
    fields_of,
    value_of,
)
from prefixscope.logs.times import to_epoch, to_milliseconds


class _Envelope(msgspec.Struct):
    request: dict[str, Raw] | str | None = None
    response: Any = None
    usage: Any = None
    timestamp: Any = None
    session: Any = None
    session_id: Any = None
    service: Any = None
    model: Any = None
    url: Any = None
    status: Any = None
    headers: Any = None
    ttft_ms: Any = None
    duration_ms: Any = None


# The batch files of OpenAI and Anthropic keep the request under these keys.
_BATCH_KEYS = ("body", "params")
_ENVELOPE_KEYS = frozenset(_Envelope.__struct_fields__) - {"model"}


class Native(Format):
    name = "request log"

    def __init__(self, path: Path | None) -> None:
        super().__init__(path)
        self._bare = False

    @staticmethod
    def recognises(fields: Body) -> bool:
        try:
            Native(None).read(Raw(dump(fields)), "")
        except FAULTS as fault:
            return isinstance(fault, UnusableError | AmbiguousError) and not isinstance(fault, _NoRequestError)
        return True

    def read(self, text: Raw, origin: str) -> list[Item]:
        # Lines are nearly always like the one before, so trying that layout first scans each of them once.
        if not self._bare:
            envelope = decode(text, _Envelope)
            if envelope.request is not None:
                return _read_envelope(envelope, calls.request_body(envelope.request), origin)
        fields = fields_of(text)
        self._bare = "request" not in fields
        envelope = decode(dump({k: v for k, v in fields.items() if k in _ENVELOPE_KEYS}), _Envelope)
        envelope.model = value_of(fields, "model")
        return _read_envelope(envelope, _body_among(fields, envelope), origin)


class _NoRequestError(UnusableError):
    def __init__(self) -> None:
        super().__init__("not a model request: it has no messages, input, contents or prompt, and no usage")


def _body_among(fields: Body, envelope: _Envelope) -> Body | None:
    if envelope.request is not None:
        return calls.request_body(envelope.request)
    if calls.has_prompt(fields) or "prompt" in fields:
        return {key: value for key, value in fields.items() if key not in _ENVELOPE_KEYS}
    for key in _BATCH_KEYS:
        if key in fields:
            return calls.request_body(bytes(fields[key]))
    if envelope.response is None and ("usage" in fields or "usageMetadata" in fields):
        envelope.response = {key: value_of(fields, key) for key in fields}
    return None


def _read_envelope(envelope: _Envelope, body: Body | None, origin: str) -> list[Item]:
    url = calls.clean_url(envelope.url)
    response = calls.response_body(envelope.response)
    if calls.is_other_url(url) or calls.is_other_call(body, response):
        return []
    if isinstance(envelope.usage, dict) and not calls.has_usage(response):
        response = (response or {}) | {"usage": envelope.usage}
    model, damaged = as_name(envelope.model), body is None and calls.is_damaged(envelope.request)
    if body is None or not (calls.has_prompt(body) or "prompt" in body or "input" in body):
        if not calls.has_usage(response) and not (calls.is_model_url(url) and calls.failure(envelope.status, response)):
            raise UnusableError(BAD_BODY) if damaged else _NoRequestError
        model, body = model or as_name(value_of(body or {}, "model")), None
    exchange = Exchange(
        origin=origin,
        body=body,
        damaged=damaged,
        response=response,
        url=url,
        time=to_epoch(envelope.timestamp),
        ttft_ms=to_milliseconds(envelope.ttft_ms),
        duration_ms=to_milliseconds(envelope.duration_ms),
        session=as_name(envelope.session) or as_name(envelope.session_id),
        service=as_name(envelope.service),
        model=model,
    )
    return [calls.settle(exchange, envelope.status, envelope.headers)]
