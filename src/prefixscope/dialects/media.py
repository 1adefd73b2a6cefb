"""Images and other content that is not text, counted by the providers' formulas and never by their base64."""

import binascii
import math
import re
import struct
import zlib

from msgspec import Struct

_TYPICAL_SIDE = 1_024
"""Assumed where the log has a link instead of the image. Reported totals correct it."""
_TYPICAL_FILE_TOKENS = 1_500
_SEALED_CHARACTERS_PER_TOKEN = 6


class Media(Struct, frozen=True):
    kind: str
    """`image`, `file` or `sealed reasoning`."""
    digest: str
    length: int
    pixels: tuple[int, int] | None = None
    detail: str = ""

    @property
    def label(self) -> str:
        size = f" {self.pixels[0]}×{self.pixels[1]}" if self.pixels else ""
        return f"[{self.kind}{size} {self.digest}]"

    @property
    def countable(self) -> bool:
        return self.pixels is not None or self.detail == "low"

    def tokens(self, model: str) -> int:
        if self.kind == "image":
            return image_tokens(model.lower(), *(self.pixels or (_TYPICAL_SIDE, _TYPICAL_SIDE)), self.detail)
        return _TYPICAL_FILE_TOKENS if self.kind == "file" else max(1, self.length // _SEALED_CHARACTERS_PER_TOKEN)


def image(source: object, detail: object = None) -> Media:
    """`source` is base64, a data URL or a link."""
    data = str(source)
    data = data.partition(",")[2] if data.startswith("data:") else data
    level = detail if isinstance(detail, str) else ""
    return Media("image", _digest(data + level), len(data), _pixels(data), level)


def file(source: object) -> Media:
    return Media("file", _digest(data := str(source)), len(data))


def sealed(source: object) -> Media:
    return Media("sealed reasoning", _digest(data := str(source)), len(data))


def _digest(data: str) -> str:
    return f"{zlib.crc32(data.encode('utf-8', 'surrogatepass')):08x}"


def _pixels(base64: str) -> tuple[int, int] | None:
    """The size in the header of a PNG, GIF, WebP or JPEG: the four types that providers accept."""
    try:
        data = binascii.a2b_base64(base64[: 1_000_000 if base64.startswith("/9j/") else 64])
        if data.startswith(b"\x89PNG"):
            width, height = struct.unpack_from(">II", data, 16)
        elif data.startswith(b"GIF8"):
            width, height = struct.unpack_from("<HH", data, 6)
        elif data[8:16] == b"WEBPVP8X":
            width, height = (int.from_bytes(data[at : at + 3], "little") + 1 for at in (24, 27))
        elif data[8:16] == b"WEBPVP8L":
            (bits,) = struct.unpack_from("<I", data, 21)
            width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        elif data[8:16] == b"WEBPVP8 ":
            width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
        elif data.startswith(b"\xff\xd8"):
            at = 2
            while not 0xC0 <= data[at + 1] <= 0xC3:
                at += 2 + struct.unpack_from(">H", data, at + 2)[0]
            height, width = struct.unpack_from(">HH", data, at + 5)
        else:
            return None
    except (ValueError, IndexError, struct.error):
        return None
    return (width, height) if width and height else None


_NEWER_CLAUDE = re.compile(r"(?:opus|sonnet|haiku)-(?:4[.-][7-9](?!\d)|[5-9](?!\d))|fable|mythos")
_TILE_RATES = ((r"4o-mini", 2833, 5667), (r"gpt-5", 70, 140), (r"\bo[13]", 75, 150), (r"", 85, 170))
_PATCH_MODELS = re.compile(r"(?:4\.1|5(?:\.\d)?|o4)-(?:mini|nano)|gpt-(?:5\.[2-9]|[6-9])")
_PATCH_FACTORS = (("o4-mini", 1.72), ("mini", 1.62), ("nano", 2.46), ("", 1.0))
_GEMINI_3_LEVELS = {"low": 280, "medium": 560, "ultra_high": 2240}


def image_tokens(model: str, width: int, height: int, detail: str = "") -> int:
    if "claude" in model:
        edge, budget = (2576, 4784) if _NEWER_CLAUDE.search(model) else (1568, 1568)
        return _claude_patches(width, height, budget, edge)
    if re.search(r"gemini-[12]", model):
        tile = max(1, int(min(width, height) / 1.5))
        return 258 if max(width, height) <= 384 else 258 * math.ceil(width / tile) * math.ceil(height / tile)
    if "gemini" in model:
        return _GEMINI_3_LEVELS.get(detail, 1120)
    if _PATCH_MODELS.search(model):
        factor = next(factor for name, factor in _PATCH_FACTORS if name in model)
        return math.ceil(_openai_patches(width, height, _patch_budget(model, detail)) * factor)
    base, rate = next((base, rate) for pattern, base, rate in _TILE_RATES if re.search(pattern, model))
    if detail == "low":
        return base
    shrink = min(1, 2048 / max(width, height), 768 / min(width, height))
    return base + rate * math.ceil(width * shrink / 512) * math.ceil(height * shrink / 512)


def _patch_budget(model: str, detail: str) -> float:
    if re.search(r"mini|nano|gpt-5\.[23]", model):
        return 1536
    if detail != "original" and (detail in ("low", "high") or "gpt-5.4" in model):
        return 2500
    return 10_000 if re.search(r"gpt-5\.[45]", model) else math.inf


def _openai_patches(width: int, height: int, budget: float) -> int:
    """Over the budget, the image shrinks to that area, and then to a whole number of patches on one side."""
    across, down = width / 32, height / 32
    if math.ceil(across) * math.ceil(down) > budget:
        scale = math.sqrt(budget / (across * down))
        across, down = across * scale, down * scale
        shrink = min(max(1, int(side)) / side for side in (across, down))
        across, down = round(across * shrink, 6), round(down * shrink, 6)
    return math.ceil(across) * math.ceil(down)


def _claude_patches(width: int, height: int, budget: int, edge: int) -> int:
    """The patches that cover an image once it is shrunk, in proportion, to fit the budget and the longest edge."""
    long, short = max(width, height), min(width, height)

    def cover(length: int) -> int:
        return math.ceil(length / 28) * math.ceil(max(1, round(length * short / long)) / 28)

    low, high = 1, min(long, edge)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if cover(middle) <= budget else (low, middle - 1)
    return cover(low)
