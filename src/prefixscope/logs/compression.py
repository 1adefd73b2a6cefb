"""gzip, Zstandard and the like, known by their first bytes and never by a name or a header."""

import io
from typing import cast

from prefixscope.logs.format import UnusableError
from prefixscope.logs.limits import MAX_RECORD_BYTES, TOO_LARGE

DAMAGED = "its compressed data is damaged or cut short"
_OPENINGS = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9")


def is_compressed(head: bytes) -> bool:
    return head.startswith(_OPENINGS)


def decompressing(file: io.BufferedReader) -> io.BufferedReader:
    """The file's plain bytes. Reading damaged data raises whatever error its decompressor has."""
    if not is_compressed(file.peek(8)):
        return file
    from xopen import xopen  # It takes as long to import as 20 MB take to read.

    stream = xopen(file, "rb", threads=0)
    # An outer buffer would drop the good bytes of a read that runs into damage.
    return cast(io.BufferedReader, stream.detach() if isinstance(stream, io.BufferedReader) else stream)


def inflate(data: bytes) -> bytes:
    """An HTTP body, which most loggers have decompressed already although its header remains."""
    try:
        plain = (
            decompressing(io.BufferedReader(io.BytesIO(data))).read(MAX_RECORD_BYTES + 1)
            if is_compressed(data)
            else data
        )
    except Exception:
        return b""
    if len(plain) > MAX_RECORD_BYTES:
        raise UnusableError(TOO_LARGE)
    return plain
