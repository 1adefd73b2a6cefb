"""Test recordings of vcrpy, Ruby's VCR and go-vcr, in YAML or JSON."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import Raw

from prefixscope.dialects.wire import Body, Json, dig, parse, to_body
from prefixscope.logs.calls import clean_url, from_base64, header_map, http_call
from prefixscope.logs.exchange import Exchange, Loss
from prefixscope.logs.format import Format, Item, UnusableError, attempt_each
from prefixscope.logs.limits import MAX_RECORD_BYTES, TOO_LARGE
from prefixscope.logs.times import to_epoch

_TOP_KEY = re.compile(rb"^(?:\xef\xbb\xbf)?(?:http_)?interactions:", re.MULTILINE)
_MAX_YAML_DEPTH = 200


class JsonCassette(Format):
    name = "VCR cassette"

    @staticmethod
    def recognises(fields: Body) -> bool:
        return "interactions" in fields or "http_interactions" in fields

    def read(self, text: Raw, origin: str) -> Iterable[Item]:
        return _read_interactions(parse(text), origin)


def looks_like_cassette(head: bytes) -> bool:
    return _TOP_KEY.search(head) is not None


def read_cassette(data: bytes, origin: str) -> Iterable[Item]:
    import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        """Builds plain data only, whatever a tag asks for."""

    Loader.add_constructor("!binary", Loader.construct_yaml_binary)
    Loader.add_constructor("tag:yaml.org,2002:timestamp", Loader.construct_yaml_str)
    Loader.add_constructor(None, lambda loader, node: node.value if isinstance(node, yaml.ScalarNode) else None)
    text = data.decode("utf-8-sig")
    try:
        _check_limits(yaml.parse(text, Loader))
        return _read_interactions(yaml.load(text, Loader), origin)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise UnusableError(f"not valid YAML at line {mark.line + 1}" if mark else "not valid YAML") from None


def _check_limits(events: Iterable[Any]) -> None:
    """Before loading, since deep nesting crashes libyaml's loader and aliases can multiply a file's size."""
    import yaml

    size = 0
    anchored: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in events:
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += anchored[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before = open_collections.pop()
            anchored[anchor] = size - size_before
        if len(open_collections) > _MAX_YAML_DEPTH:
            raise UnusableError(f"YAML is nested deeper than the limit of {_MAX_YAML_DEPTH} levels")
        if size > MAX_RECORD_BYTES:
            raise UnusableError(TOO_LARGE)


def _read_interactions(cassette: Json, origin: str) -> Iterable[Item]:
    interactions = cassette["http_interactions" if "http_interactions" in cassette else "interactions"]
    return attempt_each(_read_interaction, list(interactions or ()), origin)


def _read_interaction(interaction: Json, origin: str) -> list[Item]:
    request, response = interaction["request"], interaction.get("response") or {}
    if str(request.get("method", "post")).lower() != "post":
        return []
    date = header_map(response.get("headers")).get("date") or interaction.get("recorded_at")
    exchange = Exchange(origin=origin, url=clean_url(request.get("uri") or request.get("url")))
    try:
        exchange.time = to_epoch(date)
    except UnusableError:
        exchange.time = None  # Cassettes often have a placeholder in place of the date.
    body = _body_of(request)
    if isinstance(body, dict):
        body, exchange.lost = to_body(body), frozenset({Loss.KEY_ORDER})
    status = response.get("code") or dig(response, "status", "code") or response.get("status_code")
    return http_call(exchange, request=body, response=_body_of(response), status=status, headers=request.get("headers"))


def _body_of(message: Json) -> Any:
    body = message.get("body")
    if isinstance(body, dict) and "base64_string" in body:
        return from_base64(body["base64_string"])
    if isinstance(body, dict) and "string" in body:
        body = body["string"]
    return message.get("parsed_body") or body or message.get("content")
