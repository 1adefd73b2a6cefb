"""The files that a list of arguments stands for."""

import atexit
import glob
import io
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from prefixscope.errors import InputError
from prefixscope.logs.formats import raw_bodies

_NOT_SEARCHED = {".git", ".venv", "node_modules", "__pycache__"}
_copies: dict[object, IO[bytes]] = {}
"""Pipes can be read only once, and a log may be read twice. The copies have no name and vanish on exit."""


@dataclass(frozen=True)
class Source:
    name: str
    path: Path | None
    """None for a pipe."""
    size: int
    named: bool
    """Whether the user named this very file, rather than a folder or a pattern."""
    pipe: object = None
    bodies: tuple[Path, ...] = ()
    """Raw API bodies, which make sense only together. `path` is then their folder."""

    def open(self) -> io.BufferedReader:
        """A stream with no name, so that xopen goes by its content and not by a suffix."""
        with nullcontext(_copies[self.pipe]) if self.path is None else self.path.open("rb") as file:
            stream = os.fdopen(os.dup(file.fileno()), "rb")
        stream.seek(0)
        return stream


def find_sources(arguments: Sequence[str | Path]) -> list[Source]:
    """Each file once, in the order given, and by name inside folders."""
    sources: dict[object, Source] = {}
    for argument in map(str, arguments):
        try:
            for source in _expand(argument):
                sources.setdefault(source.path.resolve() if source.path else source.name, source)
        except OSError as error:
            raise InputError(f"{argument}: {describe(error)}") from None
    return _group_bodies(list(sources.values()))


def _group_bodies(sources: list[Source]) -> list[Source]:
    """Read one by one, a request file and its response file would count as two calls."""
    paths = [source.path for source in sources if source.path]
    indexed = {path.parent for path in paths if path.name == raw_bodies.INDEX}
    folders: dict[Path, list[Path]] = {
        path.parent: [] for path in paths if path.name.endswith(raw_bodies.RESPONSE) or path.parent in indexed
    }
    others = []
    for source in sources:
        if source.path and source.path.name.endswith(raw_bodies.SUFFIXES) and source.path.parent in folders:
            folders[source.path.parent].append(source.path)
        else:
            others.append(source)
    return others + [
        Source(str(folder), folder, 0, named=False, bodies=tuple(bodies))
        for folder, bodies in folders.items()
        if folder not in indexed
    ]


def describe(error: OSError) -> str:
    return "no such file or folder" if isinstance(error, FileNotFoundError) else (error.strerror or str(error)).lower()


def _expand(argument: str) -> Iterator[Source]:
    if argument == "-":
        if sys.stdin is None or (sys.stdin not in _copies and sys.stdin.isatty()):
            raise InputError("stdin: nothing is piped in")
        yield _piped("stdin", sys.stdin, sys.stdin.buffer)
        return
    path = Path(os.path.expanduser(argument))  # noqa: PTH111 - Path.expanduser raises for an unknown user.
    if not os.path.lexists(path) and any(wildcard in argument for wildcard in "*?["):
        matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 - Path.glob takes no absolute pattern.
        if not matches:
            raise InputError(f"{argument}: no file matches")
        for match in matches:
            yield from _files_at(Path(match))
    elif not argument:
        raise InputError("a file name is empty")
    elif path.is_dir():
        files = list(_files_at(path))
        if not files:
            raise InputError(f"{argument}: the folder holds no files")
        yield from files
    elif argument in _copies:
        yield _piped(argument, argument, _copies[argument])
    elif stat.S_ISREG(path.stat().st_mode):
        yield Source(argument, path, path.stat().st_size, named=True)
    elif path.is_fifo():
        with path.open("rb") as pipe:
            yield _piped(argument, argument, pipe)
    else:
        raise InputError(f"{argument}: not a file, a folder or a pipe")


def _files_at(path: Path) -> Iterator[Source]:
    if path.is_file():
        yield Source(str(path), path, path.stat().st_size, named=False)
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(set(subfolders) - _NOT_SEARCHED)
        for name in sorted(names):
            if not name.startswith(".") and (file := Path(folder, name)).is_file():
                yield Source(str(file), file, file.stat().st_size, named=False)


def _piped(name: str, key: object, pipe: IO[bytes]) -> Source:
    if key not in _copies:
        import tempfile

        copy = tempfile.TemporaryFile()  # noqa: SIM115
        atexit.register(copy.close)
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        _copies[key] = copy
    return Source(name, None, os.fstat(_copies[key].fileno()).st_size, named=True, pipe=key)
