"""A terminal screen as a picture. Blocks, lines and dots are drawn as shapes, since fonts leave gaps between them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.color import Color
from rich.segment import Segment
from rich.style import Style

from prefixscope.prompts.inert import MASK, mask_private
from prefixscope.reports.colors import Colors, blend
from prefixscope.reports.export.svg import CELL, MONO, Canvas, clusters, tag

_SIZE = 20
_WIDTH, _HEIGHT = round(_SIZE * CELL), 24
_BASELINE = 19
_MARGIN = 12
_SHADES = {"░": "M0 0h1v1h-1zM2 2h1v1h-1z", "▒": "M0 0h2v2h-2zM2 2h2v2h-2z", "▓": "M0 0h4v4h-4zM0 0v2h2v-2z"}
_QUADRANTS = {"UPPER LEFT": (0, 0), "UPPER RIGHT": (0.5, 0), "LOWER LEFT": (0, 0.5), "LOWER RIGHT": (0.5, 0.5)}
_FRACTIONS = {"ONE": 1, "THREE": 3, "FIVE": 5, "SEVEN": 7, "EIGHTH": 1 / 8, "QUARTER": 1 / 4, "HALF": 1 / 2}
_ARMS = {"HORIZONTAL": ("LEFT", "RIGHT"), "VERTICAL": ("UP", "DOWN")}
_BRAILLE_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))
_DRAWN = re.compile("[─-╰╴-▟⠀-⣿]")


class _Look(NamedTuple):
    color: str
    bold: bool
    italic: bool
    decoration: str | None


class _Cell(NamedTuple):
    text: str
    column: int
    width: int
    look: _Look
    background: str


def draw_screen(lines: Sequence[Sequence[Segment]], colors: Colors) -> Canvas:
    rows = [list(_cells(line, colors)) for line in lines]
    columns = max((row[-1].column + row[-1].width for row in rows if row), default=0)
    size = (columns * _WIDTH + 2 * _MARGIN, len(rows) * _HEIGHT + 2 * _MARGIN)
    canvas = Canvas(*size, colors.background, "prefixscope", MONO)
    for number, row in enumerate(rows):
        for background, run in groupby(row, lambda cell: cell.background):
            if background != colors.background:
                x, y, width = _box(list(run), number)
                canvas.rect(x, y, width, _HEIGHT, background, shape_rendering="crispEdges")
    for number, row in enumerate(rows):
        for (look, glyph), run in groupby(row, lambda cell: (cell.look, _DRAWN.fullmatch(cell.text) and cell.text)):
            cells = list(run)
            x, y, width = _box(cells, number)
            if glyph:
                _draw_glyphs(canvas, glyph, x, y, width, look.color)
            else:
                canvas.cells(
                    *(x, y + _BASELINE, "".join(cell.text for cell in cells), _SIZE, look.color),
                    font_weight="bold" if look.bold else None,
                    font_style="italic" if look.italic else None,
                    text_decoration=look.decoration,
                )
    return canvas


def _box(cells: list[_Cell], row: int) -> tuple[int, int, int]:
    return _MARGIN + cells[0].column * _WIDTH, _MARGIN + row * _HEIGHT, sum(cell.width for cell in cells) * _WIDTH


def _cells(line: Sequence[Segment], colors: Colors) -> Iterator[_Cell]:
    def hexadecimal(color: Color | None, default: str) -> str:
        return default if color is None or color.is_default else color.get_truecolor().hex

    segments = [segment for segment in line if not segment.control]
    masked = mask_private("".join(segment.text for segment in segments))
    column = done = 0
    for text, given, _ in segments:
        style = given or Style()
        color, background = hexadecimal(style.color, colors.text), hexadecimal(style.bgcolor, colors.background)
        if style.reverse:
            color, background = background, color
        decoration = "underline" if style.underline else "line-through" if style.strike else None
        color = blend(background, color, 0.6) if style.dim else color
        look = _Look(color, bool(style.bold), bool(style.italic), decoration)
        for cluster, width in clusters(text):
            # A masked character keeps its cells, so that the columns after it stay in place.
            yield _Cell(MASK * width if masked[done] == MASK else cluster, column, width, look, background)
            done, column = done + len(cluster), column + width


def _draw_glyphs(canvas: Canvas, glyph: str, x: int, y: int, width: int, color: str) -> None:
    """A run of one glyph. Its Unicode name says what it looks like."""
    name = unicodedata.name(glyph)
    places = range(x, x + width, _WIDTH)
    if glyph in _SHADES:
        tile = tag("rect", width=4, height=4, fill=color, opacity=0.25) + tag("path", d=_SHADES[glyph], fill=color)
        canvas.rect(x, y, width, _HEIGHT, canvas.pattern(f"shade{ord(glyph)}{color[1:]}", 4, tile))
    elif name.startswith("BRAILLE"):
        dots = [dot for bit, dot in enumerate(_BRAILLE_DOTS) if ord(glyph) >> bit & 1]
        path = "".join(f"M{left + 3 + 6 * across} {y + 3 + 6 * down}h0" for left in places for across, down in dots)
        canvas.add("path", d=path, stroke=color, stroke_width=3.5, stroke_linecap="round")
    elif name.startswith("BOX"):
        straight = re.fullmatch(r"BOX DRAWINGS [A-Z ]*(?<!AND) HORIZONTAL", name)
        for left in [x] if straight else places:
            _draw_lines(canvas, name, left, y, width if straight else _WIDTH, color)
    else:
        for across, down, wide, high in _block_parts(name):
            for left in [x] if wide == 1 else places:
                box = (left + across * _WIDTH, y + down * _HEIGHT, width if wide == 1 else wide * _WIDTH)
                canvas.rect(*box, high * _HEIGHT, color, shape_rendering="crispEdges")


def _block_parts(name: str) -> list[tuple[float, float, float, float]]:
    """Rectangles, in shares of a cell."""
    if name.startswith("QUADRANT"):
        return [(*corner, 0.5, 0.5) for words, corner in _QUADRANTS.items() if words in name]
    side, *words = name.split()
    share = 1.0
    for word in words:
        share *= _FRACTIONS.get(word.removesuffix("S"), 1)
    sides = {"LOWER": (0, 1 - share, 1, share), "UPPER": (0, 0, 1, share), "RIGHT": (1 - share, 0, share, 1)}
    return [sides.get(side, (0, 0, share, 1))]


def _draw_lines(canvas: Canvas, name: str, x: int, y: int, width: int, color: str) -> None:
    middle = (x + width // 2, y + _HEIGHT // 2)
    ends = {
        "LEFT": (x, middle[1]),
        "RIGHT": (x + width, middle[1]),
        "UP": (middle[0], y),
        "DOWN": (middle[0], y + _HEIGHT),
    }
    points = ["{} {}".format(*ends[arm]) for word in name.split() for arm in _ARMS.get(word, [word]) if arm in ends]
    centre = "{} {}".format(*middle)
    path = f"M{points[0]}Q{centre} {points[-1]}" if "ARC" in name else f"M{'L'.join(f'{p}L{centre}' for p in points)}"
    dashed = "DASH" in name
    canvas.add(
        "path",
        d=f"M{points[0]}L{points[-1]}" if dashed else path,
        fill="none",
        stroke=color,
        stroke_width=3.5 if re.search("HEAVY|DOUBLE(?! DASH)", name) else 1.5,
        stroke_dasharray="3 3" if dashed else None,
    )
