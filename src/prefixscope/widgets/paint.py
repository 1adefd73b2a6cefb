"""Themes, and the styles that widgets take from the current one."""

from collections.abc import Sequence
from functools import lru_cache

from rich.style import Style
from rich.text import Text
from textual.dom import DOMNode
from textual.theme import Theme

from prefixscope.diagnosis.side_by_side import State
from prefixscope.reports.colors import DARK, LIGHT, Colors, blend
from prefixscope.reports.states import GLYPHS, shares

DARK_THEME, LIGHT_THEME = "prefixscope-dark", "prefixscope-light"


def _theme(name: str, colors: Colors) -> Theme:
    read, missed, wasted, new = colors.states
    return Theme(
        name,
        primary=colors.accent,
        secondary=new,
        accent=colors.accent,
        success=read,
        warning=missed,
        error=wasted,
        foreground=colors.text,
        background=colors.background,
        surface=colors.surface,
        panel=colors.panel,
        dark=colors.dark,
        variables={
            "border-blurred": colors.border,
            "text-muted": colors.muted,
            "scrollbar": colors.border,
            "scrollbar-hover": colors.muted,
            "scrollbar-background": colors.background,
            "block-cursor-background": colors.border,
            "block-cursor-foreground": colors.text,
            "block-cursor-blurred-background": colors.panel,
        },
    )


THEMES = (_theme(DARK_THEME, DARK), _theme(LIGHT_THEME, LIGHT))


class Paint:
    def __init__(self, colors: Colors) -> None:
        self.colors = colors
        self.plain = Style(color=colors.text)
        self.strong = Style(color=colors.text, bold=True)
        self.muted = Style(color=colors.muted)
        self.faint = Style(color=colors.border)
        self.accent = Style(color=colors.accent, bold=True)
        self.states = tuple(Style(color=color) for color in colors.states)
        self.good = self.states[State.READ] + Style(bold=True)
        self.bad = self.states[State.WASTED_TAIL] + Style(bold=True)
        self.warning = self.states[State.MISSED]
        self.divergence = Style(color="#14161c", bgcolor=colors.divergence, bold=True)
        self.pointer = Style(color=colors.divergence if colors.dark else colors.text, bold=True)
        self.lifted = Style(color=colors.background, bgcolor=colors.accent, bold=True)
        self.cursor = Style(bgcolor=self.tint(colors.accent, 0.25))
        self.blurred_cursor = Style(bgcolor=colors.panel)

    def tint(self, color: str, strength: float) -> str:
        return blend(self.colors.background, color, strength)

    def bar(self, states: Sequence[int], width: int) -> Text:
        """The four states to scale."""
        parts = zip(State, shares(states, width), strict=True)
        return Text.assemble(*((GLYPHS[state] * cells, self.states[state]) for state, cells in parts))


_paint = lru_cache(2)(Paint)


def paint_of(node: DOMNode) -> Paint:
    return _paint(LIGHT if node.app.theme == LIGHT_THEME else DARK)
