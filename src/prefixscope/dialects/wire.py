"""JSON as clients really write it, split into raw slices so that repeated ones are never parsed twice."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import msgspec
from msgspec import Raw
from xxhash import xxh3_64_intdigest

Json: TypeAlias = dict[str, Any]
Body: TypeAlias = dict[str, Raw]
"""A request body whose top-level values are still JSON text."""

_ITEMS = msgspec.json.Decoder(list[Raw])

digest_of: Callable[[bytes | memoryview | Raw], int] = xxh3_64_intdigest
"""Stands for a slice, which would pin its whole line if it were kept. It is twenty times as quick as `hash`."""


def parse(text: bytes | Raw | str) -> Any:
    """Parse JSON, with the lone surrogates and NaN that msgspec refuses. Raises ValueError."""
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(text if isinstance(text, str) else bytes(text))


def dump(value: Any) -> bytes:
    """Compact JSON, with keys in their given order."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":")).encode()


def split_items(array: bytes | Raw) -> list[Raw]:
    try:
        return _ITEMS.decode(array)
    except msgspec.ValidationError:
        raise
    except ValueError:
        return [Raw(dump(item)) for item in parse(array)]


def elements(raw: Raw | bytes | None) -> list[Raw]:
    """A list's items; any other value is one, and null is none."""
    if not raw or (start := chr(memoryview(raw)[0])) == "n":
        return []
    return split_items(raw) if start == "[" else [raw if isinstance(raw, Raw) else Raw(raw)]


def to_body(request: Mapping[str, Any]) -> Body:
    return {key: Raw(dump(value)) for key, value in request.items()}


def from_body(body: Body) -> Json:
    return {key: parse(value) for key, value in body.items()}


def sorted_keys(value: Any) -> Any:
    return parse(json.dumps(value, sort_keys=True))
