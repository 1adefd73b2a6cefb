"""Reads one log of JSON records as its bytes arrive. Whole files and growing ones both go through here."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Raw

from prefixscope.errors import InputError
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.format import FAULTS, Format, Item, UnusableError, fields_of, skip_for
from prefixscope.logs.formats.har import Har
from prefixscope.logs.limits import MAX_BROKEN_IN_A_ROW, MAX_RECORD_BYTES, TOO_LARGE
from prefixscope.logs.registry import RECORD_FORMATS
from prefixscope.logs.splitter import Splitter

UNKNOWN_RECORD = "not a model request, nor a record of a known log format"
DUPLICATE = "another record of a call that is already counted"


class RecordLog:
    def __init__(self, name: str, path: Path | None) -> None:
        self._name = name
        self._path = path
        self._splitter = Splitter()
        self._formats: dict[type[Format], Format] = {}
        self._current: Format | None = None
        self._broken_in_a_row = 0
        self._bytes_without_record = 0

    @property
    def format_name(self) -> str | None:
        return self._current.name if self._current else Har.name if self._splitter.in_har else None

    @property
    def waiting(self) -> int:
        return self._splitter.waiting

    def feed(self, data: bytes) -> Iterator[Item]:
        self._splitter.feed(data)
        self._bytes_without_record += len(data)
        splitter = self._splitter
        while splitter.advance():
            origin = f"{self._name}:{splitter.place}"
            if (line := splitter.whole_line()) and (items := self.read(line, origin)) is not None:
                splitter.take_line()
            else:
                try:
                    if (text := splitter.take_value()) is None:
                        break
                    items = self.read(text, origin)
                except UnusableError as fault:
                    items = self._broken(fault, origin)
            self._bytes_without_record = 0
            yield from self._broken(UnusableError("not valid JSON"), origin) if items is None else items
        if max(self._bytes_without_record, self.waiting) > MAX_RECORD_BYTES:
            raise InputError(f"{self._name}:{splitter.place}: {TOO_LARGE}")

    def flush(self) -> Iterator[Item]:
        for reader in self._formats.values():
            yield from reader.flush()

    def finish(self) -> Iterator[Item]:
        self._splitter.ended = True
        yield from self.feed(b"")
        for reader in self._formats.values():
            yield from reader.finish()

    def read(self, text: Raw, origin: str) -> Iterable[Item] | None:
        """The calls that one record completes. None if the text is not one JSON value."""
        try:
            if not self._splitter.is_ascii:
                str(text, "utf-8")  # Raw slices are not checked when they are cut.
            items = self._read_in_its_format(text, origin)
        except json.JSONDecodeError:
            return None
        except FAULTS as fault:
            return self._broken(fault, origin)
        self._broken_in_a_row = 0
        return items

    def _read_in_its_format(self, text: Raw, origin: str) -> Iterable[Item]:
        fault: Exception | None = None
        try:
            if self._current is None:
                raise UnusableError(UNKNOWN_RECORD)
            if items := self._current.read(text, origin):
                return items
        except FAULTS as error:
            fault = error
        # The first record, or one that gave nothing: logs of several formats may have been joined.
        fields = fields_of(text)
        if not (self._current and self._current.recognises(fields)):
            for kind in RECORD_FORMATS:
                if kind.recognises(fields):
                    self._current = self._formats.setdefault(kind, kind(self._path))
                    return self._current.read(text, origin)
        if fault:
            raise fault
        return ()

    def _broken(self, fault: Exception, origin: str) -> list[Item]:
        skipped = skip_for(fault, origin)
        self._broken_in_a_row += 1
        if self._broken_in_a_row > MAX_BROKEN_IN_A_ROW:
            raise InputError(f"{origin}: {MAX_BROKEN_IN_A_ROW:,} records in a row cannot be read: {skipped.reason}")
        return [skipped]


def count_once(items: Iterable[Item], counted: set[str]) -> Iterator[Item]:
    """Replace every later record of a call, as resumed sessions and overlapping exports hold."""
    for item in items:
        if isinstance(item, Exchange) and item.call_id is not None:
            if item.call_id in counted:
                yield Skipped(item.origin, DUPLICATE, harmless=True)
                continue
            counted.add(item.call_id)
        yield item
