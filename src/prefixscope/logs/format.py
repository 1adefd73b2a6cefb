"""What a log format provides, and the helpers that formats share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeAlias, TypeVar

import msgspec
from msgspec import Raw

from prefixscope.dialects.wire import Body, Json, dump, parse
from prefixscope.logs.exchange import Exchange, Skipped

Item: TypeAlias = Exchange | Skipped
T = TypeVar("T")

MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
"""What reading raises when valid JSON does not have the layout of its format."""


class UnusableError(Exception):
    """A record cannot be used. The message says why, and never quotes the log."""


class NoCallsError(Exception):
    """A file is a log of a known format, but holds nothing to analyse."""


class Format(ABC):
    """Reads one file made of JSON records. An instance lasts for that file, and may keep state."""

    name: ClassVar[str]

    def __init__(self, path: Path | None) -> None:
        self.path = path

    @staticmethod
    @abstractmethod
    def recognises(fields: Body) -> bool:
        """Whether a record with these top-level fields is of this format."""

    @abstractmethod
    def read(self, text: bytes, origin: str) -> Iterable[Item]:
        """The calls that this record completes. It must parse `text` before it changes any state."""

    def flush(self) -> Iterable[Item]:
        """The calls still held back when the file ends."""
        return ()


def decode(text: bytes | Raw | str, kind: type[T]) -> T:
    """Decode into a type in one scan, or more slowly if the text has lone surrogates or NaN."""
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError:
        raise
    except ValueError:
        return msgspec.convert(_with_raw(parse(text), _type_info(kind)), kind)


@cache
def _type_info(kind: Any) -> Any:
    return msgspec.inspect.type_info(kind)


def _with_raw(value: Any, info: Any) -> Any:
    """`value`, with the parts that its type keeps as Raw turned back into text."""
    match info, value:
        case msgspec.inspect.RawType(), _:
            return Raw(dump(value))
        case msgspec.inspect.StructType(fields=fields), dict():
            return {f.encode_name: _with_raw(value[f.encode_name], f.type) for f in fields if f.encode_name in value}
        case msgspec.inspect.DictType(value_type=inner), dict():
            return {key: _with_raw(item, inner) for key, item in value.items()}
        case msgspec.inspect.ListType(item_type=inner), list():
            return [_with_raw(item, inner) for item in value]
        case msgspec.inspect.UnionType(types=options), _:
            for option in options:
                value = _with_raw(value, option)
    return value


def fields_of(text: bytes | Raw | str) -> Body:
    return decode(text, dict[str, Raw])


def value_of(fields: Body, key: str) -> Any:
    return parse(fields[key]) if key in fields else None


def embedded(value: Any) -> Any:
    """A value that a log may have stored as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            return parse(value)
        except ValueError:
            pass
    return value


def as_object(value: Any) -> Json:
    value = embedded(value)
    return value if isinstance(value, dict) else {}


def as_name(value: Any) -> str | None:
    """An id or a name, which logs write as text or as a number."""
    return str(value) if isinstance(value, str | int | float) and value != "" else None


def as_count(value: Any) -> int | None:
    """A token count; exports often write them as text."""
    if isinstance(value, str) and value.isdecimal():
        return int(value)
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e15 else None


def join_items(items: Iterable[bytes]) -> Raw:
    """A JSON array of items that are already encoded."""
    return Raw(b"[%b]" % b",".join(items))


def has_fields(fields: Body, key: str, *inner_keys: str) -> bool:
    """Whether `key` holds an object with all of `inner_keys`."""
    return key in fields and bytes(fields[key]).startswith(b"{") and fields_of(fields[key]).keys() >= set(inner_keys)
