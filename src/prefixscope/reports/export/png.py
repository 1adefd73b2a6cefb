"""Turn a picture into PNG with the installed fonts, or say which font is missing."""

import struct
import unicodedata
import zlib
from collections.abc import Sequence
from html import escape

import resvg_py

from prefixscope.errors import InputError
from prefixscope.reports.export.svg import CJK, EMOJI, MONO, SANS, Canvas, tag

_ZOOM = 2
_TILE = 48
_NO_CHARACTER = "\U0010fffd"
_FONTS = {
    SANS: "DejaVu Sans (on Debian, fonts-dejavu-core)",
    MONO: "DejaVu Sans Mono (on Debian, fonts-dejavu-core)",
    CJK: "Noto Sans CJK (on Debian, fonts-noto-cjk)",
    EMOJI: "Noto Color Emoji (on Debian, fonts-noto-color-emoji)",
}


def png(canvas: Canvas) -> bytes:
    if missing := _undrawable([pair for pair in canvas.characters if _has_ink(pair[0])]):
        fonts = dict.fromkeys(_font_for(*pair) for pair in missing)
        raise InputError(
            f"no installed font can draw {' '.join(dict.fromkeys(character for character, _ in missing[:6]))}; "
            f"install {' and '.join(list(fonts)[:3])}, or export as .svg"
        )
    return _render(canvas.markup(), _ZOOM)


def _render(markup: str, zoom: int) -> bytes:
    return bytes(resvg_py.svg_to_bytes(svg_string=markup, zoom=zoom))


def _has_ink(cluster: str) -> bool:
    category = unicodedata.category(cluster[0]) if cluster else "Zs"
    return (category[0] in "LNPS" or category == "Cn") and "FILLER" not in _name(cluster)


def _name(cluster: str) -> str:
    return unicodedata.name(cluster[0], "")


def _font_for(cluster: str, family: str) -> str:
    if family in (CJK, EMOJI) or cluster < "\u0530":
        return _FONTS[family]
    script = _name(cluster).partition(" ")[0].title() if cluster[0].isalpha() else "Symbols"
    return f"Noto Sans {script} (on Debian, fonts-noto-core)"


def _undrawable(characters: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """resvg draws a box or nothing, with no error. So draw each character, and compare it with those two."""
    failures = [(text, family) for family in _FONTS for text in (_NO_CHARACTER, "")]
    drawn = [*failures, *characters]
    column = "".join(
        tag("text", escape(text[:1]), x=8, y=_TILE * at + 30, font_size=16, font_family=family)
        for at, (text, family) in enumerate(drawn)
    )
    image = _render(tag("svg", column, xmlns="http://www.w3.org/2000/svg", width=_TILE, height=_TILE * len(drawn)), 1)
    rows = _scanlines(image)
    size = len(rows) // len(drawn)
    # Equal tiles are filtered alike, apart from the image's very first row.
    tiles = [rows[size * at + size // _TILE : size * (at + 1)] for at in range(len(drawn))]
    failed = set(tiles[: len(failures)])
    return [pair for pair, tile in zip(characters, tiles[len(failures) :], strict=True) if tile in failed]


def _scanlines(image: bytes) -> bytes:
    parts, at = [], 8
    while at < len(image):
        length, kind = struct.unpack_from(">I4s", image, at)
        if kind == b"IDAT":
            parts.append(image[at + 8 : at + 8 + length])
        at += length + 12
    return zlib.decompress(b"".join(parts))
