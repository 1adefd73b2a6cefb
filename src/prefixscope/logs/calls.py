"""HTTP traffic as exchanges: which requests are model calls, and how they ended."""

import base64
import re
import zlib
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from prefixscope.dialects.streams import assemble
from prefixscope.dialects.usage import read_usage
from prefixscope.dialects.wire import Body, Json, count, dump, parse, without
from prefixscope.logs.compression import inflate
from prefixscope.logs.exchange import BAD_BODY, FAILED, Exchange, Skipped
from prefixscope.logs.format import Item, as_name, embedded, fields_of, value_of

_MODEL_PATH = re.compile(
    r"(/v1/messages|/completions?|/responses|/converse(-stream)?|/invoke(-with-response-stream)?"
    r"|:(stream)?(generateContent|rawPredict))/?$",
    re.IGNORECASE,
)
_OTHER_PATH = re.compile(
    r"[/:](count[_-]?tokens(:rawPredict)?|input_tokens|embeddings|embedContent|moderations|tokenize|apply-template"
    r"|rerank|cachedContents|images/\w+|audio/\w+|videos)/?$",
    re.IGNORECASE,
)
_TEXT = (str, bytes)
_SESSION_HEADERS = ("x-claude-code-session-id", "session-id", "session_id", "x-session-id")
# Logs of SDK arguments hold these beside the body's own fields, and they may carry keys.
_CLIENT_OPTIONS = frozenset(
    (
        *("api_key", "headers", "extra_headers", "extra_query", "secret_fields", "litellm_metadata"),
        *("aws_access_key_id", "aws_secret_access_key", "aws_session_token", "vertex_credentials", "azure_ad_token"),
    )
)


def clean_url(url: Any) -> str | None:
    """The URL without the parts that may hold credentials."""
    if not isinstance(url, str):
        return None
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return None
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl() or None


def is_model_url(url: str | None) -> bool:
    return bool(url and _MODEL_PATH.search(url)) and not is_other_url(url)


def is_other_url(url: str | None) -> bool:
    """Whether it is an endpoint that takes a prompt and generates no text from it."""
    return bool(url and _OTHER_PATH.search(url))


def has_prompt(body: Body) -> bool:
    if "messages" in body or "contents" in body:
        return True
    return "model" in body and ("input" in body or "prompt" in body or "previous_response_id" in body)


def is_other_call(body: Body | None, response: Json | None) -> bool:
    """Whether it is an embedding or a token count, for logs that keep no URL."""
    if body and "input" in body and b"embed" in bytes(body.get("model", b"")):
        return True
    return response is not None and "input_tokens" in response and "output_tokens" not in response


def request_body(body: Any) -> Body | None:
    """The fields of a request that the log kept as raw fields, as text or as bytes."""
    if isinstance(body, _TEXT):
        try:
            body = fields_of((inflate(body).decode() if isinstance(body, bytes) else body).removeprefix("\ufeff"))
        except ValueError:
            return None
    if not isinstance(body, dict):
        return None
    if "request" in body and "model" in body and not has_prompt(body):
        # Gemini's Code Assist endpoint wraps the usual body.
        return {"model": body["model"]} | (request_body(bytes(body["request"])) or {})
    return body


def is_damaged(request: Any) -> bool:
    """Whether a logged request that gave no body was meant as JSON, and does not parse."""
    if isinstance(request, bytes):
        return bool(request)
    return isinstance(request, str) and request.lstrip().startswith(("{", "[")) and embedded(request) is request


def response_body(body: Any) -> Json | None:
    """The unstreamed response, from an object, JSON text, a stream or a list of events."""
    if isinstance(body, bytes):
        body = inflate(body)
    if isinstance(body, _TEXT):
        try:
            body = parse(body)
        except ValueError:
            return assemble(body)
    if isinstance(body, list):
        return assemble(body)
    if not isinstance(body, dict):
        return None
    inner = body.get("response")
    return inner if isinstance(inner, dict) and "candidates" in inner else body


def from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        return b""


def header_map(headers: Any) -> dict[str, str]:
    """Headers by lower-case name, from a mapping or from HAR's list."""
    if isinstance(headers, Mapping):
        pairs = list(headers.items())
    else:
        pairs = [(header.get("name"), header.get("value")) for header in headers or () if isinstance(header, dict)]
    return {
        str(name).lower(): ",".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in pairs
        if value is not None
    }


def failure(status: Any, response: Json | None) -> str | None:
    """Why a call was not billed, if it was not."""
    code = count(status)
    if code is not None and code >= 300:
        return f"the call failed with status {code}"
    if response and not has_usage(response) and (response.get("error") or response.get("type") == "error"):
        return FAILED
    return "the call got no response" if code == 0 and response is None else None


def has_usage(response: Json | None) -> bool:
    return bool(response and (response.get("usage") or response.get("usageMetadata") or response.get("timings")))


def settle(exchange: Exchange, status: Any = None, headers: Any = None) -> Item:
    """Complete an exchange from its request headers, or say why it is left out."""
    if reason := failure(status, exchange.response):
        return Skipped(exchange.origin, reason, harmless=True)
    if exchange.body and not _CLIENT_OPTIONS.isdisjoint(exchange.body):
        exchange.body = without(exchange.body, _CLIENT_OPTIONS)
    if headers:
        named = header_map(headers)
        exchange.session = exchange.session or next(filter(None, map(named.get, _SESSION_HEADERS)), None)
        exchange.betas = exchange.betas or named.get("anthropic-beta")
    exchange.call_id = exchange.call_id or _identity(exchange)
    return exchange


def http_call(exchange: Exchange, *, request: Any, response: Any, status: Any, headers: Any) -> list[Item]:
    """One request of a capture, which may be any traffic. `status` is 0 if it went unanswered."""
    if is_other_url(exchange.url):
        return []
    body, expected = request_body(request), is_model_url(exchange.url)
    exchange.damaged = body is None and is_damaged(request)
    # An unknown URL with a damaged body is a model call if the response counts tokens.
    expected = expected or (exchange.damaged and read_usage(response_body(response) or {}) is not None)
    if body and (has_prompt(body) or (expected and "prompt" in body)):
        exchange.body = body
    elif not expected or not (request or response):
        return []
    exchange.response = response_body(response)
    if is_other_call(body, exchange.response):
        return []
    if not expected and not has_usage(exchange.response) and not (body and as_name(value_of(body, "model"))):
        return []
    if exchange.body is None and not has_usage(exchange.response) and not failure(status, exchange.response):
        reason = BAD_BODY if exchange.damaged else "the log has neither this call's request nor its usage"
        return [] if body else [Skipped(exchange.origin, reason)]
    return [settle(exchange, status, headers)]


def _identity(exchange: Exchange) -> str | None:
    """What a second record of the same call would share. An id is not enough: test servers repeat theirs."""
    response = exchange.response or {}
    response_id = as_name(response.get("id") or response.get("responseId"))
    if response_id is None or exchange.time is None:
        return None
    checksum = zlib.crc32(dump(response.get("usage")))
    if exchange.time.is_integer():
        for value in (exchange.body or {}).values():
            checksum = zlib.crc32(value, checksum)
    return f"{response_id} {exchange.time} {exchange.session} {checksum}"
