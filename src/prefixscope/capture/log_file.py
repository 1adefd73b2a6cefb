"""The file that a recording goes to: private, and only ever appended to."""

import codecs
import os
import stat
from io import FileIO
from pathlib import Path

from prefixscope.errors import InputError
from prefixscope.logs.format import fields_of
from prefixscope.logs.formats.native import Native
from prefixscope.logs.registry import RECORD_FORMATS

_OWNER_ONLY = 0o600
_LINE_OPENING = b'{"timestamp":"'
_COMPRESSED_SUFFIXES = (".gz", ".zst", ".zstd", ".bz2", ".xz")


def prepare_log(path: Path, afresh: bool = False) -> None:
    """Create the log, or check that an existing one can take more lines. A refused file is left as it was."""
    if path.suffix.lower() in _COMPRESSED_SUFFIXES:
        raise InputError(f"{path}: calls are written as plain JSON Lines; name the log .jsonl and compress it later")
    try:
        if str(path) == "-" or (path.exists() and not path.is_file()):
            raise InputError(f"{path}: the log must be a regular file")
        if afresh:
            path.unlink(missing_ok=True)
        if path.exists() and not _is_native(path):
            raise InputError(f"{path}: exists and is not a native JSON Lines log; choose another file")
        _open(path).close()
    except OSError as error:
        raise InputError(f"{path}: cannot write the log: {error.strerror}") from None


def append_line(path: Path, line: bytes) -> None:
    """Add a line. The file is opened each time, so a log that is moved or deleted meanwhile starts afresh."""
    with _open(path) as file:
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            # A kill or a full disk may have torn the last line, which must not swallow this one.
            if file.read(1) != b"\n":
                line = b"\n" + line
        rest = memoryview(line)
        while rest:
            rest = rest[file.write(rest) :]


def _open(path: Path) -> FileIO:
    file = FileIO(path, "a+", opener=lambda name, flags: os.open(name, flags, _OWNER_ONLY))
    try:
        if os.name == "posix" and os.fstat(file.fileno()).st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            os.fchmod(file.fileno(), _OWNER_ONLY)
    except OSError:
        file.close()
        raise
    return file


def _is_native(path: Path) -> bool:
    """Judge by the first whole line, passing over any that the recorder left torn."""
    with path.open("rb") as file:
        for line in filter(None, (line.removeprefix(codecs.BOM_UTF8).strip() for line in file)):
            try:
                fields = fields_of(line)
            except (ValueError, RecursionError):
                if line.startswith(_LINE_OPENING) or _LINE_OPENING.startswith(line):
                    continue
                return False
            return next((kind for kind in RECORD_FORMATS if kind.recognises(fields)), None) is Native
    return True
