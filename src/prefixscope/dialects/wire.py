"""JSON as clients really write it, split into raw slices so that repeated ones are never parsed twice."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import msgspec
from msgspec import Raw
from xxhash import xxh3_64_intdigest

Json: TypeAlias = dict[str, Any]
Body: TypeAlias = dict[str, Raw]
"""A request body whose top-level values are still JSON text."""

_NUMBERS = (int, float)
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


def join_items(items: Iterable[bytes | Raw]) -> Raw:
    """A JSON array of items that are already encoded."""
    return Raw(b"[%b]" % b",".join(items))


def join_fields(body: Body) -> bytes:
    """`dump` cannot keep raw text beside a lone surrogate."""
    return b"{%b}" % b",".join(dump(key) + b":" + value for key, value in body.items())


def to_body(request: Mapping[str, Any]) -> Body:
    return {key: Raw(dump(value)) for key, value in request.items()}


def from_body(body: Body) -> Json:
    return {key: parse(value) for key, value in body.items()}


def sorted_keys(value: Any) -> Any:
    return parse(json.dumps(value, sort_keys=True))


def json_text(value: Any) -> str:
    return value if isinstance(value, str) else dump(value).decode()


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def without(wire: Json, keys: Iterable[str]) -> Json:
    return {key: value for key, value in wire.items() if key not in keys}


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def unless(value: Any, *defaults: Any) -> Any:
    return None if value in defaults else value


def has(body: Body, key: str) -> bool:
    return key in body and parse(body[key]) is not None


def count(value: Any) -> int | None:
    """A token count, also where a logger wrote it as 12.0 or "12"."""
    if value is None or (type(value) is int and 0 <= value < 10**12):
        return value
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 12:
        return int(value)
    return int(value) if isinstance(value, _NUMBERS) and 0 <= value < 1e12 else None


def first_of(fields: Json, *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), None)
