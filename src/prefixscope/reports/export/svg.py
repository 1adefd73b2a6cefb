"""A small SVG writer. It uses attributes only, which slide programs and a page's security policy all accept."""

import re
import unicodedata
from collections.abc import Iterator
from html import escape
from itertools import groupby

from rich.cells import split_graphemes

from prefixscope.prompts.inert import inert_line

SANS = "'Helvetica Neue','Segoe UI',Arial,'Liberation Sans','Noto Sans','DejaVu Sans',sans-serif"
MONO = "'DejaVu Sans Mono',Menlo,Consolas,'Liberation Mono','Noto Sans Mono',monospace"
CJK = (
    "'Noto Sans CJK SC','Noto Sans SC','Source Han Sans SC','PingFang SC','Hiragino Sans GB','Microsoft YaHei',"
    "'WenQuanYi Micro Hei',sans-serif"
)
EMOJI = "'Noto Color Emoji','Apple Color Emoji','Segoe UI Emoji',sans-serif"
CELL = 0.6
"""The width of a monospaced cell, as a share of the font size."""

Value = str | float | None


def tag(name: str, content: str = "", /, **attributes: Value) -> str:
    """`content` is markup. Attributes that are None are left out."""
    written = "".join(
        f' {key.replace("_", "-")}="{_written(value)}"' for key, value in attributes.items() if value is not None
    )
    return f"<{name}{written}>{content}</{name}>" if content else f"<{name}{written}/>"


def _written(value: str | float) -> str:
    return escape(value, quote=False).replace('"', "&quot;") if isinstance(value, str) else f"{round(value, 2):g}"


def _literal(text: str) -> str:
    return escape(text, quote=False)


def clusters(text: str) -> Iterator[tuple[str, int]]:
    """What a reader sees as one character, with its width in cells."""
    text = inert_line(text)
    if text.isascii():
        return ((character, 1) for character in text)
    text = re.sub(r"[^\0-\x7f\U0001f000-\U0001faff]", lambda match: _drawable(match[0]), text)
    return ((text[start:end], cells) for start, end, cells in split_graphemes(text)[0])


def _drawable(character: str) -> str:
    """Common fonts lack the pictures of control characters, and none agree on private or unassigned codes."""
    return "\ufffd" if "␀" <= character <= "␡" or unicodedata.category(character) in ("Co", "Cn") else character


def _family(cluster: str, cells: int) -> str | None:
    """The fonts for a character that text fonts lack."""
    if cells < 2:
        return None
    return EMOJI if "\ufe0f" in cluster or unicodedata.category(cluster[0]) in ("So", "Cn") else CJK


def text_width(text: str, size: float, bold: bool = False) -> float:
    """An estimate for the widest of the fonts in SANS, since the viewer chooses among them."""

    def share(cluster: str, cells: int) -> float:
        if cells != 1:
            return cells * (0.63 if _family(cluster, cells) == EMOJI else 0.5)
        if cluster in " iljI.,:;'|!·/":
            return 0.32
        if cluster in 'ftr-()[]"':
            return 0.41
        return 0.98 if cluster in "mwMW%@→…—" else 0.84 if cluster in "#~+=<>" else 0.72 if cluster.isupper() else 0.62

    return sum(share(*cluster) for cluster in clusters(text)) * size * (1.13 if bold else 1)


def wrapped(text: str, width: float, size: float, most: int = 1, bold: bool = False) -> list[str]:
    """At most that many lines. The last ends in an ellipsis if the text does not fit."""
    lines: list[str] = []
    rest = text[: int(most * width / size * 4)]
    while rest and len(lines) < most:
        end = len(rest)
        while end > 1 and (excess := text_width(rest[:end], size, bold) - width) > 0:
            end = max(1, end - 1 - int(excess / size / 1.5))
        if end < len(rest) and len(lines) == most - 1:
            return [*lines, rest[: end - 1].rstrip() + "…"]
        if end < len(rest) and (space := rest.rfind(" ", 0, end + 1)) > end // 2:
            end = space
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    return lines


class Canvas:
    """Later shapes cover earlier ones."""

    def __init__(self, width: float, height: float, background: str, title: str, family: str = SANS) -> None:
        self.width, self.height = width, height
        self.characters: dict[tuple[str, str], None] = {}
        """Each character that is drawn as text, with its fonts."""
        self._family = family
        self._title = inert_line(title)
        self._patterns: dict[str, str] = {}
        self._shapes = [tag("rect", width=width, height=height, fill=background)]

    def add(self, name: str, content: str = "", /, **attributes: Value) -> None:
        self._shapes.append(tag(name, content, **attributes))

    def rect(self, x: float, y: float, width: float, height: float, fill: str, **attributes: Value) -> None:
        self.add("rect", x=x, y=y, width=width, height=height, fill=fill, **attributes)

    def line(self, x: float, y: float, to_x: float, to_y: float, stroke: str, **attributes: Value) -> None:
        self.add("line", x1=x, y1=y, x2=to_x, y2=to_y, stroke=stroke, **attributes)

    def pattern(self, name: str, size: float, content: str) -> str:
        """A fill of square tiles. Pictures share a page, so equal names must mean equal tiles."""
        self._patterns[name] = tag("pattern", content, id=name, width=size, height=size, patternUnits="userSpaceOnUse")
        return f"url(#{name})"

    def text(
        self, x: float, y: float, text: str, size: float, fill: str, bold: bool = False, anchor: str | None = None
    ) -> None:
        """Proportional text on one baseline."""
        if not text:
            return
        found = [(cluster, _family(cluster, cells)) for cluster, cells in clusters(text)]
        # resvg takes Latin letters beside Chinese from an arbitrary font, unless one font has both.
        own = CJK if any(family == CJK for _, family in found) else None
        self.characters |= dict.fromkeys((cluster, family or own or self._family) for cluster, family in found)
        spans = []
        for emoji, run in groupby(found, lambda pair: pair[1] == EMOJI):
            words = _literal("".join(cluster for cluster, _ in run))
            spans.append(tag("tspan", words, font_family=EMOJI) if emoji else words)
        look = {"font_family": own, "font_weight": "bold" if bold else None, "text_anchor": anchor}
        self.add("text", "".join(spans), x=x, y=y, font_size=size, fill=fill, **look)

    def runs(self, x: float, y: float, runs: list[tuple[str, str]], size: float) -> None:
        """Bold figures on one baseline, each with its colour."""
        self.characters |= dict.fromkeys((character, self._family) for text, _ in runs for character in text)
        spans = "".join(tag("tspan", _literal(text), fill=fill) for text, fill in runs)
        self.add("text", spans, x=x, y=y, font_size=size, font_weight="bold")

    def cells(self, x: float, y: float, text: str, size: float, fill: str, **attributes: Value) -> None:
        """Text on a grid. Fonts differ in width, so ASCII is stretched to its cells and the rest is placed singly."""
        cell = size * CELL
        runs = []
        for plain, run in groupby(clusters(text), lambda cluster: cluster[0].isascii()):
            found = list(run)
            for words, count in [("".join(cluster for cluster, _ in found), len(found))] if plain else found:
                shown = words.strip()
                family = None if plain else _family(words, count)
                self.characters |= dict.fromkeys((part, family or MONO) for part in (shown if plain else [shown]))
                place: dict[str, Value] = {"x": x + count * cell / 2, "text_anchor": "middle", "font_family": family}
                if plain:
                    length = len(shown) * cell if len(shown) > 1 else None
                    place = {"x": x + (count - len(words.lstrip())) * cell, "textLength": length}
                if shown and count:
                    runs.append(tag("text", _literal(shown), y=y, **place))
                x += count * cell
        if runs:
            own: dict[str, Value] = {} if self._family == MONO else {"font_family": MONO}
            self.add("g", "".join(runs), font_size=size, fill=fill, **own, **attributes)

    def markup(self) -> str:
        patterns = tag("defs", "".join(self._patterns.values())) if self._patterns else ""
        # Browsers heed xml:space only on the text element itself.
        shapes = re.sub(r"<text(?=[^<>]*>[^<]*  )", '<text xml:space="preserve"', "\n".join(self._shapes))
        return tag(
            "svg",
            f"{tag('title', _literal(self._title))}{patterns}\n{shapes}\n",
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {self.width:g} {self.height:g}",
            width=self.width,
            height=self.height,
            role="img",
            font_family=self._family,
        )
