"""How to read the screen, and every key."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from prefixscope.diagnosis.side_by_side import State
from prefixscope.reports.states import GLYPHS, STATE_NAMES
from prefixscope.screens.dialogs import Dialog
from prefixscope.widgets.labels import Drawn
from prefixscope.widgets.paint import Paint

_MEANINGS = (
    "served from the cache",
    "the same as an earlier prefix, yet not served",
    "sent before, but behind the first divergent token",
    "not sent before; no layout could save it",
)
_KEYS = {
    "Requests": (
        ("n  N", "next and previous break"),
        ("]  [", "next and previous request"),
        ("f", "filter by session or cause"),
        ("p  P", "compare with the previous request; pin this one"),
    ),
    "Panes": (
        ("↑ ↓  j k  g G", "scroll"),
        ("Enter  z", "open a fold (or click it); open or close all"),
        (".", "back to the divergence"),
        ("/", "search"),
    ),
    "Sections": (
        ("drag", "move a section, a tool or a cache marker"),
        ("Space ↑ ↓ Space", "pick up, move and drop; Esc cancels"),
        ("Shift+↑ ↓  K J", "move one place"),
        ("Enter  s  m", "open a group; split at a line; toggle a marker"),
    ),
    "Plan": (
        ("e  b", "try an edit; search for the best plan"),
        ("u  U  r", "undo, redo, reset"),
        ("v", "set the daily volume"),
        ("c  Ctrl+S", "copy as a command; save as a file"),
    ),
    "Findings, Trends and Providers": (
        ("Enter  a", "go to the request; apply a finding's fix"),
        ("← →  w", "move along a chart; open the largest step in cost"),
        ("o  s  m", "group the series; switch the source; next chart"),
    ),
    "Everywhere": (
        ("1 2 3 4", "Explore, Findings, Trends, Providers"),
        ("Tab", "next panel; brings out a hidden one"),
        ("x  X", "export a card or postmortem; save the screen"),
        ("d  Ctrl+P  q", "light or dark; command palette; quit"),
    ),
}


class Help(Dialog[None]):
    DEFAULT_CSS = """
    Help VerticalScroll { height: auto; max-height: 82vh; scrollbar-size-vertical: 1; }
    Help Drawn { height: auto; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,f1,q", "close", show=False)]

    def compose(self) -> ComposeResult:
        with self.frame("Help"), VerticalScroll():
            yield (page := Drawn())
        page.draw(lambda paint, _: _page(paint))


def _page(paint: Paint) -> Text:
    lines = [Text("A provider reuses only a prompt's unchanged opening. Each token is:", paint.plain)]
    for state, meaning in zip(State, _MEANINGS, strict=True):
        lines.append(Text.assemble((f"  {GLYPHS[state] * 2} {STATE_NAMES[state]:<14}", paint.states[state]), meaning))
    lines.append(
        Text.assemble(
            "  ",
            ("[08]", paint.divergence),
            (" ◀", paint.pointer),
            " " * 11,
            "the first divergent token; ~ marks an estimate",
        )
    )
    for title, keys in _KEYS.items():
        lines += [Text(), Text(title, paint.strong)]
        lines += [Text.assemble((f"  {key:<17}", paint.accent), meaning) for key, meaning in keys]
    return Text("\n").join(lines)
