"""Cuts a stream of bytes into JSON objects, whether it holds lines, arrays or pretty-printed values."""

import json
import re

import msgspec
from msgspec import Raw

from prefixscope.logs.format import UnusableError
from prefixscope.logs.limits import TOO_DEEP

# Arrays only group records, so their punctuation counts as space. So do the marks that joined files leave behind.
_BETWEEN_RECORDS = re.compile(rb"(?:[\s,\[\]\x00\x1a\x1e]+|\xef\xbb\xbf)*+")
_BETWEEN_ENTRIES = re.compile(rb"[\s,]*+")
_HAR_OPENING = re.compile(rb'\{\s*"log"\s*:\s*\{(?=\s*"(?:version|creator|browser|pages|entries|_recordingName)")')
_HAR_ENTRIES = re.compile(rb'"entries"\s*:\s*\[')
_END_OF_VALUE = re.compile(r"trailing characters \(byte (\d+)\)")
_SKIM = msgspec.json.Decoder(Raw)
_LENIENT = json.JSONDecoder()
_LONGEST_TOKEN = 16


class Splitter:
    """Bytes go in with `feed`. Then, while `advance` finds a record, one of the `take` methods removes it."""

    def __init__(self) -> None:
        self.ended = False
        self.is_ascii = True
        self._buffer = b""
        self._view = memoryview(self._buffer)
        self._start = 0
        self._line = 1
        self._taken_on_line = 0
        self._line_end = -1
        self._indent = b""
        self._in_har = False
        self._skip_to: re.Pattern[bytes] | None = None

    @property
    def waiting(self) -> int:
        """The number of bytes that belong to an unfinished record."""
        return len(self._buffer) - self._start

    @property
    def place(self) -> str:
        """The next record's line, and its position there if it is not the first."""
        return f"{self._line}#{self._taken_on_line + 1}" if self._taken_on_line else str(self._line)

    def feed(self, data: bytes) -> None:
        self._buffer = self._buffer[self._start :] + data
        self._view, self.is_ascii = memoryview(self._buffer), self._buffer.isascii()
        self._start, self._line_end = 0, -1

    def advance(self) -> bool:
        """Move to the start of the next record. False if the bytes so far hold none."""
        while self._skip_to is None or self._skip(self._skip_to):
            gap = (_BETWEEN_ENTRIES if self._in_har else _BETWEEN_RECORDS).match(self._buffer, self._start)
            if gap and gap[0]:
                if b"\n" in gap[0]:
                    self._indent = gap[0].rpartition(b"\n")[2]
                self._move_to(gap.end())
            if self._in_har and self._buffer.startswith(b"]", self._start):
                self._skip_to = _HAR_ENTRIES
            elif not self._in_har and _HAR_OPENING.match(self._buffer, self._start):
                # A HAR file is one huge object. Its entries are the records.
                self._in_har, self._skip_to = True, _HAR_ENTRIES
            else:
                return self._start < len(self._buffer)
        return False

    @property
    def in_har(self) -> bool:
        return self._in_har

    def whole_line(self) -> Raw | None:
        """The rest of the line, if it looks like one object. Not checking that is what makes JSON Lines quick."""
        if self._taken_on_line or self._in_har:
            return None
        end = self._line_end = self._buffer.find(b"\n", self._start)
        if end < 0 or not self._buffer.endswith((b"}", b"}\r"), self._start, end):
            return None
        return Raw(self._view[self._start : end]) if self._buffer.startswith(b"{", self._start) else None

    def take_line(self) -> None:
        self._start = self._line_end + 1
        self._line += 1

    def take_value(self) -> Raw | None:
        """The next object, or None until all of it is here. What is not one is dropped, with UnusableError."""
        start = self._start
        try:
            end = self._end_of_object()
        except (UnusableError, RecursionError) as error:
            if self._buffer.startswith((b"{\n", b"{\r\n"), start):
                self._skip_to = re.compile(rb"\n%b(?=\{)" % re.escape(self._indent))
            elif self._buffer.find(b"\n", start) < 0 and not self.ended:
                return None
            else:
                self._skip_to = re.compile(rb"\n")
            raise error if isinstance(error, UnusableError) else UnusableError(TOO_DEEP) from None
        if end is None:
            return None
        self._move_to(end)
        self._taken_on_line += 1
        return Raw(self._view[start:end])

    def _end_of_object(self) -> int | None:
        if not self._buffer.startswith(b"{", self._start):
            raise UnusableError("not a JSON object")
        try:
            _SKIM.decode(self._view[self._start :])
        except msgspec.DecodeError as error:
            # msgspec has no call that stops after one value, but its error says where the next one begins.
            if following := _END_OF_VALUE.search(str(error)):
                return self._buffer.rindex(b"}", self._start, self._start + int(following[1])) + 1
            if "truncated" in str(error) and not self.ended:
                return None
            return self._end_of_lenient_object()
        return self._buffer.rindex(b"}") + 1

    def _end_of_lenient_object(self) -> int | None:
        """The slow way, which allows lone surrogates and NaN. The window grows so that cost follows the record."""
        size = 1024
        while True:
            # In Latin-1 a character's position is its byte's position.
            window = self._buffer[self._start : self._start + size].decode("latin-1")
            try:
                return self._start + _LENIENT.raw_decode(window)[1]
            except json.JSONDecodeError as error:
                near_end = error.pos > len(window) - _LONGEST_TOKEN and "\n" not in window[error.pos :]
                if not (near_end or error.msg.startswith("Unterminated")):
                    raise UnusableError("not valid JSON") from None
            except ValueError:
                raise UnusableError("not valid JSON") from None
            if size >= self.waiting:
                if self.ended:
                    raise UnusableError("not valid JSON: the record is cut short")
                return None
            size *= 4

    def _skip(self, target: re.Pattern[bytes]) -> bool:
        found = target.search(self._buffer, self._start)
        if found:
            self._skip_to = None
        # The target may lie across the end of the buffer, so a little is kept.
        self._move_to(found.end() if found else max(self._start, len(self._buffer) - 256))
        return found is not None

    def _move_to(self, position: int) -> None:
        if self._buffer.find(b"\n", self._start, position) >= 0:
            self._line += self._buffer.count(b"\n", self._start, position)
            self._taken_on_line = 0
        self._start = position
