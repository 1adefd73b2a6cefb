"""A log that is still being written."""

import os
from collections.abc import Iterator
from pathlib import Path

from prefixscope.errors import InputError
from prefixscope.logs.compression import is_compressed
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.files import refuse_if_binary
from prefixscope.logs.formats.claude_tap_store import looks_like_database
from prefixscope.logs.limits import MEGABYTE
from prefixscope.logs.records import RecordLog, count_once
from prefixscope.logs.sources import describe


class Tail:
    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        self._counted: set[str] = set()
        self._restart(inode=None)

    def poll(self) -> Iterator[Exchange | Skipped]:
        """What was appended since the last poll. A file that was replaced or emptied is read from its start."""
        return count_once(self._appended(), self._counted)

    def _appended(self) -> Iterator[Exchange | Skipped]:
        try:
            with self._path.open("rb") as file:
                status = os.fstat(file.fileno())
                if status.st_ino != self._inode or status.st_size < self._position:
                    self._restart(status.st_ino)
                file.seek(self._position)
                while self._position < status.st_size and (chunk := file.read(max(MEGABYTE, self._log.waiting))):
                    if self._position == 0:
                        self._check_opening(chunk)
                    self._position += len(chunk)
                    yield from self._log.feed(chunk)
        except FileNotFoundError:
            return
        except OSError as error:
            raise InputError(f"{self._path}: {describe(error)}") from None
        yield from self._log.flush()

    def _restart(self, inode: int | None) -> None:
        self._inode = inode
        self._position = 0
        self._log = RecordLog(str(self._path), self._path)

    def _check_opening(self, head: bytes) -> None:
        if is_compressed(head) or looks_like_database(head):
            raise InputError(f"{self._path}: a compressed file or a database can be opened, but not followed")
        refuse_if_binary(head, str(self._path))
