"""Reads one file: undoes its compression, and hands it to the format that its first bytes show."""

import io
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec import Raw

from prefixscope.errors import InputError
from prefixscope.logs import tables
from prefixscope.logs.compression import DAMAGED, decompressing
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.format import FAULTS, Item, skip_for
from prefixscope.logs.formats import claude_tap_store, raw_bodies
from prefixscope.logs.limits import MAX_DECOMPRESSED_BYTES, MAX_RECORD_BYTES, MEGABYTE, TOO_LARGE
from prefixscope.logs.records import RecordLog
from prefixscope.logs.registry import document_format
from prefixscope.logs.sources import Source, describe

_HEAD_BYTES = 65_536
_CHUNK_BYTES = 4 * MEGABYTE
_UNREADABLE_OPENINGS = {
    (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff"): "the text is UTF-16 or UTF-32; save the file as UTF-8",
    (b"PK\x03\x04",): "a zip archive; unpack it first",
    (b"PAR1",): "a Parquet file; export the data as JSON or CSV",
    (b"x\x9c", b"x\xda"): "zlib data, as in a .zhar file; save it as plain or gzipped HAR",
}


def refuse_if_binary(head: bytes, name: str) -> None:
    for openings, reason in _UNREADABLE_OPENINGS.items():
        if head.startswith(openings):
            raise InputError(f"{name}: {reason}")
    # A crash can leave a run of zero bytes in a good log.
    if b"\0" in head[:4096] and b'":' not in head[:4096]:
        raise InputError(f"{name}: a binary file, or text that is not UTF-8")


class LogFile:
    def __init__(self, source: Source, report: Callable[[int], None]) -> None:
        self._source = source
        self._report = report
        self._records = RecordLog(source.name, source.path)
        self._document_name: str | None = None
        self._unpacked = 0
        self._damaged = False
        self.position = 0
        self.has_no_calls = False
        """It was read to its end, is of a known format, and holds no call."""

    @property
    def format_name(self) -> str | None:
        return self._document_name or self._records.format_name

    def read(self) -> Iterator[Item]:
        """Yields nothing before the first call, and raises InputError with the cause if there is none."""
        items = self._items()
        leading: list[Skipped] = []
        for item in items:
            if isinstance(item, Exchange):
                yield from leading
                yield item
                yield from items
                return
            leading.append(item)
        self.has_no_calls = self.format_name is not None
        verdict = f"this {self.format_name} holds no model calls" if self.format_name else "not an LLM log"
        if leading:
            place = leading[0].origin.removeprefix(self._source.name).lstrip(":")
            where = f"line {place}: " if place[:1].isdigit() else ""
            verdict += f"{' that can be used' if self.format_name else ''} ({where}{leading[0].reason})"
        raise InputError(f"{self._source.name}: {verdict}")

    def _items(self) -> Iterator[Item]:
        name = self._source.name
        if self._source.bodies:
            self._document_name = raw_bodies.RawBodyIndex.name
            yield from raw_bodies.read_unindexed(self._source.bodies)
            return
        try:
            file = self._source.open()
        except OSError as error:
            raise InputError(f"{name}: {describe(error)}") from None
        with file, decompressing(file) as stream, closing(self._chunks(file, stream)) as chunks:
            yield from self._parse(chunks)
        if self._damaged:
            yield Skipped(name, f"the rest of the file cannot be read: {DAMAGED}")

    def _parse(self, chunks: Iterator[bytes]) -> Iterator[Item]:
        name = self._source.name
        first = next(chunks, b"")
        if len(first) < MEGABYTE and not first.removeprefix(b"\xef\xbb\xbf").strip():
            reason = DAMAGED if self._damaged else "the file is empty"
            raise InputError(f"{name}: {reason}")
        head = first[:_HEAD_BYTES]
        if claude_tap_store.looks_like_database(head):
            self._document_name = claude_tap_store.NAME
            yield from claude_tap_store.read_database(self._source.path, name)
            return
        refuse_if_binary(head, name)
        if document := document_format(head):
            self._document_name = document.name
            data = self._whole(first, chunks)
            try:
                items = document.read(data, name)
            except FAULTS as fault:
                raise InputError(f"{name}: {skip_for(fault, name).reason}") from None
            yield from items
            return
        if tables.looks_like_table(head):
            for origin, row in tables.read_rows(first, chunks, name):
                yield from self._records.read(Raw(row), origin) or ()
        else:
            yield from self._records.feed(first)
            for chunk in chunks:
                yield from self._records.feed(chunk)
        yield from self._records.finish()

    def _whole(self, first: bytes, chunks: Iterator[bytes]) -> bytes:
        data = bytearray(first)
        for chunk in chunks:
            data += chunk
            if len(data) > MAX_RECORD_BYTES:
                raise InputError(f"{self._source.name}: {TOO_LARGE}")
        return bytes(data)

    def _chunks(self, file: io.BufferedReader, stream: io.BufferedReader) -> Generator[bytes, None, None]:
        """A thread reads ahead, since the disk and the decompressors work without the interpreter lock."""

        def read(size: int) -> tuple[bytes, bytes, int]:
            if stream is not file:
                return self._unpack(stream, size), b"", file.tell()
            # With the rest of its last line, nothing waits, and the next chunk is not copied to be joined on.
            chunk, rest = file.read(size), file.readline(MEGABYTE)
            return (chunk, rest, file.tell()) if rest.endswith(b"\n") else (chunk + rest, b"", file.tell())

        with ThreadPoolExecutor(1) as reader:
            try:
                chunk, rest, self.position = read(MEGABYTE)
                while chunk:
                    # Reading as much again as is waiting keeps the cost of a huge record linear.
                    ahead = reader.submit(read, max(_CHUNK_BYTES, min(self._records.waiting, MAX_RECORD_BYTES // 4)))
                    self._report(self.position)
                    yield from filter(None, (chunk, rest))
                    chunk, rest, self.position = ahead.result()
            except OSError as error:
                raise InputError(f"{self._source.name}: {describe(error)}") from None

    def _unpack(self, stream: io.BufferedReader, size: int) -> bytes:
        """Piece by piece, so that what came before damaged compressed data is kept."""
        pieces = []
        try:
            while size > 0 and not self._damaged and (piece := stream.read1(size)):
                pieces.append(piece)
                size -= len(piece)
                self._unpacked += len(piece)
        except MemoryError:
            raise
        except Exception:  # Each decompressor has errors of its own.
            self._damaged = True
        if self._unpacked > MAX_DECOMPRESSED_BYTES:
            limit = MAX_DECOMPRESSED_BYTES // (1024 * MEGABYTE)
            raise InputError(f"{self._source.name}: it unpacks to more than the limit of {limit} GB")
        return b"".join(pieces)
