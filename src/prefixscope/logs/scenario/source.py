"""A scenario's TOML text, and the places in it that errors name."""

import math
import re
import tomllib
from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from prefixscope.errors import InputError
from prefixscope.logs.scenario.limits import MAX_DEPTH, MAX_FILE_BYTES
from prefixscope.prompts.inert import inert_line

# The closing quotes are optional so that an unclosed string is passed over once, not once for each quote in it.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]+|\\.|"(?!""))*"{0,5}|"(?:[^"\\\n]+|\\.)*"?|\#[^\n]*'''
    r"""|'''(?:[^']+|'(?!''))*'{0,5}|'[^'\n]*'?""",
    re.DOTALL,
)
_LONG_DOTTED_KEY = re.compile(rf"(?:\.[\w \t-]*){{{MAX_DEPTH}}}")
_TOO_DEEP = f"a scenario may be nested at most {MAX_DEPTH} levels deep"

Keys = tuple[str | int, ...]


class Source:
    """One parsed TOML file."""

    def __init__(self, data: bytes, origin: str) -> None:
        self.origin = origin
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"{origin}: a scenario may be at most {MAX_FILE_BYTES:,} bytes")
        too_deep = InputError(f"{origin}: {_TOO_DEEP}")
        try:
            self._text = data.decode("utf-8-sig")
            self._bare = _STRING_OR_COMMENT.sub(lambda match: "_" * len(match[0]), self._text)
            # tomllib takes quadratic time over one long dotted key.
            if _LONG_DOTTED_KEY.search(self._bare):
                raise too_deep
            self.tables = tomllib.loads(self._text)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"{origin}:{line}: a scenario must be saved as UTF-8") from None
        except ValueError as error:
            position = re.search(r"at line (\d+)", str(error))
            where = f"{origin}:{position[1]}" if position else origin
            raise InputError(f"{where}: not valid TOML: {inert_line(str(error))}") from None
        except RecursionError:
            raise too_deep from None
        _check_fit_for_json(self.tables, Place((self,)))

    def line(self, keys: Keys, excerpt: str) -> int:
        """The line that sets `keys`, or the line of that statement which holds `excerpt`."""
        # tomllib keeps no positions, so look for the shortest run of statements that has the key.
        ends = [0, *self._statement_ends()]
        wanted = _reach(self.tables, keys)
        last = bisect_left(ends, wanted, lo=1, key=lambda end: _reach(tomllib.loads(self._text[:end]), keys))
        start = max(ends[last - 1], self._text.find(excerpt, ends[last - 1], ends[last]))
        return self._text.count("\n", 0, start) + 1

    def _statement_ends(self) -> Iterator[int]:
        depth = 0
        for match in re.finditer(r"[\[\]{}\n]", self._bare):
            depth += (match[0] in "[{") - (match[0] in "]}")
            if match[0] == "\n" and not depth:
                yield match.end()
        yield len(self._text)


@dataclass(frozen=True)
class Place:
    """A table or key of a scenario."""

    sources: tuple[Source, ...]
    """The scenario's file, then its bases."""
    keys: Keys = ()

    def __truediv__(self, key: str | int) -> "Place":
        return Place(self.sources, (*self.keys, key))

    def error(self, problem: str, excerpt: str = "") -> InputError:
        # A base is overridden entry by entry, so the first two keys say which file is meant.
        source = max(self.sources, key=lambda source: _reach(source.tables, self.keys[:2]))
        line = f":{source.line(self.keys, excerpt)}" if _reach(source.tables, self.keys) else ""
        path = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in self.keys)[1:]
        return InputError(f"{source.origin}{line}: {inert_line(f'{path}: {problem}' if path else problem)}")

    def require(self, kind: str, name: str, known: Collection[str], excerpt: str = "") -> None:
        if name not in known:
            problem = f"unknown {kind} {name!r}; the known ones are {', '.join(known) or 'none'}"
            raise self.error(problem, excerpt or name)


def _reach(value: Any, keys: Keys) -> int:
    """How many of the keys can be followed."""
    for depth, key in enumerate(keys):
        try:
            value = value[key]
        except (LookupError, TypeError):
            return depth
    return len(keys)


def _check_fit_for_json(value: object, place: Place) -> None:
    if len(place.keys) > MAX_DEPTH:
        raise place.error(_TOO_DEEP)
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check_fit_for_json(item, place / key)
    elif (isinstance(value, int) and abs(value) >= 2**63) or (isinstance(value, float) and not math.isfinite(value)):
        raise place.error("a number must be finite and fit in 64 bits")
