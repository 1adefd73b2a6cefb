"""Reads one log of JSON records as its bytes arrive. Whole files and growing ones both go through here."""

import json
from collections.abc import Iterator
from pathlib import Path

from prefixscope.errors import InputError
from prefixscope.logs.exchange import Skipped
from prefixscope.logs.format import MISSHAPEN, Format, Item, UnusableError, fields_of
from prefixscope.logs.limits import MAX_LEADING_RECORDS, MAX_RECORD_BYTES, TOO_DEEP, TOO_LARGE
from prefixscope.logs.registry import RECORD_FORMATS
from prefixscope.logs.splitter import Splitter
from prefixscope.logs.times import AmbiguousDateError

UNKNOWN_RECORD = "not a model request, nor a record of a known log format"


class RecordLog:
    def __init__(self, name: str, path: Path | None) -> None:
        self._name = name
        self._path = path
        self._splitter = Splitter()
        self._leading = 0
        self.format: Format | None = None

    @property
    def waiting(self) -> int:
        return self._splitter.waiting

    def feed(self, data: bytes) -> Iterator[Item]:
        self._splitter.feed(data)
        yield from self._drain()
        if self.waiting > MAX_RECORD_BYTES:
            raise InputError(f"{self._name}:{self._splitter.place}: {TOO_LARGE}")

    def finish(self) -> Iterator[Item]:
        self._splitter.ended = True
        yield from self._drain()
        yield from self.flush()

    def flush(self) -> list[Item]:
        try:
            return list(self.format.flush()) if self.format else []
        except (UnusableError, AmbiguousDateError, RecursionError, *MISSHAPEN) as error:
            return [Skipped(self._name, self._reason(error))]

    def _drain(self) -> Iterator[Item]:
        splitter = self._splitter
        while splitter.advance():
            origin = f"{self._name}:{splitter.place}"
            if (line := splitter.whole_line()) and (items := self._read(line, origin)) is not None:
                splitter.take_line()
            else:
                try:
                    text = splitter.take_value()
                except UnusableError as error:
                    items = [Skipped(origin, str(error))]
                else:
                    if text is None:
                        return
                    items = self._read(text, origin)
            yield from [Skipped(origin, "not valid JSON")] if items is None else items
            if self.format is None:
                self._leading += 1
                if self._leading > MAX_LEADING_RECORDS:
                    raise InputError(f"{self._name}: no model request in its first {MAX_LEADING_RECORDS:,} records")

    def _read(self, text: bytes, origin: str) -> list[Item] | None:
        """None if the text is not one JSON value."""
        try:
            if not text.isascii():
                text.decode()  # Raw slices are not checked when they are cut.
            self.format = self.format or self._recognise(text)
            return list(self.format.read(text, origin)) if self.format else [Skipped(origin, UNKNOWN_RECORD)]
        except json.JSONDecodeError:
            return None
        except AmbiguousDateError as error:
            raise InputError(f"{origin}: {error}") from None
        except UnicodeDecodeError:
            raise InputError(f"{origin}: the text is not UTF-8; save the file as UTF-8") from None
        except (UnusableError, RecursionError, *MISSHAPEN) as error:
            return [Skipped(origin, self._reason(error))]

    def _recognise(self, text: bytes) -> Format | None:
        fields = fields_of(text)
        return next((kind(self._path) for kind in RECORD_FORMATS if kind.recognises(fields)), None)

    def _reason(self, error: Exception) -> str:
        if isinstance(error, UnusableError | AmbiguousDateError):
            return str(error)
        if isinstance(error, RecursionError):
            return TOO_DEEP
        return f"not laid out like the other records of this {self.format.name}" if self.format else UNKNOWN_RECORD
