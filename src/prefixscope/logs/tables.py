"""CSV exports. Each row becomes a JSON record, which the record formats then read as usual."""

import csv
import re
from collections.abc import Iterator
from itertools import chain

from prefixscope.dialects.wire import dump
from prefixscope.errors import InputError
from prefixscope.logs.format import NOT_UTF8, embedded
from prefixscope.logs.limits import MAX_RECORD_BYTES, TOO_LARGE

_HEADER = re.compile(rb'(?:\xef\xbb\xbf)?"?[\w. -]+"?([,;\t])(?:"?[\w. -]*"?\1)+"?[\w. -]*"?\r?\n')


def looks_like_table(head: bytes) -> bool:
    return _HEADER.match(head) is not None


def read_rows(first: bytes, chunks: Iterator[bytes], name: str) -> Iterator[tuple[str, bytes]]:
    """Each row's origin and JSON text."""
    header = _HEADER.match(first)
    assert header is not None
    csv.field_size_limit(MAX_RECORD_BYTES)
    rows = csv.reader(_lines(chain([first], chunks), name), delimiter=header[1].decode())
    try:
        columns, line = next(rows), 2
        for row in rows:
            if any(row):
                cells = {column: embedded(cell) for column, cell in zip(columns, row, strict=False)}
                yield (
                    f"{name}:{line}",
                    dump({key: None if cell in ("", "null") else cell for key, cell in cells.items()}),
                )
            line = rows.line_num + 1
    except UnicodeDecodeError:
        raise InputError(f"{name}:{rows.line_num + 1}: {NOT_UTF8}") from None
    except (csv.Error, RecursionError):
        raise InputError(
            f"{name}:{rows.line_num}: not valid CSV, or a cell is past the size or nesting limit"
        ) from None


def _lines(chunks: Iterator[bytes], name: str) -> Iterator[str]:
    unfinished = bytearray()
    for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield (unfinished + end + b"\n").decode("utf-8-sig")
            unfinished.clear()
        unfinished += rest
        if len(unfinished) > MAX_RECORD_BYTES:
            raise InputError(f"{name}: {TOO_LARGE}")
    yield unfinished.decode()
