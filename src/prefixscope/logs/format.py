"""What a log format provides, and the helpers that formats share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeAlias, TypeVar, cast

import msgspec
from msgspec import Raw

from prefixscope.dialects.wire import Body, Json, dump, parse
from prefixscope.errors import InputError
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.limits import TOO_DEEP

Item: TypeAlias = Exchange | Skipped
T = TypeVar("T")

NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8"


class UnusableError(Exception):
    """A record cannot be used. The message says why, and never quotes the log."""


class AmbiguousError(Exception):
    """A value can be read in two ways. Leaving out only such records would give wrong figures, so reading stops."""


FAULTS = (
    *(UnusableError, AmbiguousError, RecursionError),
    # What reading raises when valid JSON does not have the layout of its format:
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
)


def skip_for(fault: Exception, origin: str) -> Skipped:
    if isinstance(fault, AmbiguousError):
        raise InputError(f"{origin}: {fault}") from None
    if isinstance(fault, UnusableError):
        return Skipped(origin, str(fault))
    if isinstance(fault, UnicodeDecodeError):
        return Skipped(origin, NOT_UTF8)
    return Skipped(origin, TOO_DEEP if isinstance(fault, RecursionError) else "a field is missing or of the wrong type")


def attempt(read: Callable[[T, str], Iterable[Item]], part: T, origin: str) -> list[Item]:
    """Read one of the many calls in a record, so that a faulty one costs only itself."""
    try:
        return list(read(part, origin))
    except FAULTS as fault:
        return [skip_for(fault, origin)]


def attempt_each(read: Callable[[T, str], Iterable[Item]], parts: Iterable[T], origin: str) -> Iterator[Item]:
    for number, part in enumerate(parts, 1):
        yield from attempt(read, part, f"{origin}#{number}")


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
    def read(self, text: Raw, origin: str) -> Iterable[Item]:
        """The calls that this record completes.

        It parses `text` first, and may raise any of FAULTS. A lazy result must not raise; see `attempt`.
        """

    def flush(self) -> Iterable[Item]:
        """The calls held back in case more of them followed. More records may still come."""
        return ()

    def finish(self) -> Iterable[Item]:
        """What is left when the file has ended."""
        return self.flush()


def decode(text: bytes | Raw | str, kind: type[T]) -> T:
    """Decode into a type in one scan, or more slowly if the text has lone surrogates or NaN."""
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError:
        raise
    except ValueError:
        return msgspec.convert(_with_raw(parse(text), _type_info(cast(Any, kind))), kind)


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
    return str(value) if value is not None and isinstance(value, str | int | float) and value != "" else None


def has_fields(fields: Body, key: str, *inner_keys: str) -> bool:
    """Whether `key` holds an object with all of `inner_keys`."""
    return key in fields and bytes(fields[key]).startswith(b"{") and fields_of(fields[key]).keys() >= set(inner_keys)
