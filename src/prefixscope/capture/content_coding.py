"""HTTP content codings: bodies travel compressed, and are logged readable."""

import sys
import zlib
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_UNPACKED_MB = 256

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: zlib.decompressobj(16 + zlib.MAX_WBITS),
    "deflate": zlib.decompressobj,
    "zstd": zstd.ZstdDecompressor,
}


def readable_codings(accept_encoding: str) -> str:
    """An Accept-Encoding value without the codings that could not be logged."""
    offers = (offer.strip() for offer in accept_encoding.split(","))
    return ", ".join(offer for offer in offers if offer.partition(";")[0].strip() in _DECOMPRESSORS) or "identity"


def unpack(body: bytes, content_encoding: str) -> bytes:
    """Undo a body's codings. A body that was cut short gives what arrived. Raises ValueError."""
    for coding in reversed(content_encoding.lower().replace(",", " ").split()):
        if coding != "identity":
            body = _decompress(body, coding)
    return body


def _decompress(body: bytes, coding: str) -> bytes:
    if coding not in _DECOMPRESSORS:
        raise ValueError(f"the {coding} content encoding is not supported")
    limit = MAX_UNPACKED_MB << 20
    plain = bytearray()
    while body:
        frame = _DECOMPRESSORS[coding]()
        try:
            plain += frame.decompress(body, limit + 1 - len(plain))
        except (zlib.error, zstd.ZstdError):
            raise ValueError(f"the body is not valid {coding}") from None
        if len(plain) > limit:
            raise ValueError(f"the body unpacks to more than {MAX_UNPACKED_MB} MB")
        body = frame.unused_data
    return bytes(plain)
