"""Write a file whole or not at all, and never over an input."""

import glob
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from prefixscope.errors import InputError


def check_output(path: Path, inputs: Iterable[str | Path] = (), replace: bool = False) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder")
    if path.exists():
        named = (name for source in map(str, inputs) for name in (source, *glob.glob(source, recursive=True)))  # noqa: PTH207
        for source in map(Path, named):
            if source.exists() and (path.samefile(source) or source.resolve() in path.resolve().parents):
                raise InputError(f"{path} is an input, and is never overwritten")
        if not replace:
            raise InputError(f"{path} exists; add --force to replace it")


def write_output(path: Path, chunks: Iterable[bytes], inputs: Iterable[str | Path] = (), replace: bool = False) -> None:
    """The file is readable by its owner alone, since it holds log text."""
    check_output(path, inputs, replace)
    try:
        with tempfile.TemporaryDirectory(prefix=".prefixscope-", dir=path.parent) as folder:
            draft = Path(folder, "draft")
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.writelines(chunks)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
