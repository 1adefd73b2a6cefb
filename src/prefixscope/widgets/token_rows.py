"""Draw the items of two panes as rows of tokens."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from prefixscope.diagnosis.side_by_side import SideBySide, State
from prefixscope.prompts.inert import brief, inert, inert_line
from prefixscope.prompts.tokens import drawable, split_short
from prefixscope.reports.states import GLYPHS
from prefixscope.widgets.folds import Fold, Heading, Item, Line
from prefixscope.widgets.paint import Paint
from prefixscope.widgets.rows import fitted

Row = list[Segment]
_DRAWN_SPACE = str.maketrans({" ": "·", "\t": "→", "\n": "↵", "\xa0": "⍽", "\u200b": "¦", "\ufeff": "¦"})
_PLAIN_SPACE = str.maketrans({"\t": "  ", "\n": ""})
_STOPS = frozenset(".,;:!?。，；：！？、")
_TINTS = {
    State.READ: (0.03, 0.11),
    State.MISSED: (0.13, 0.22),
    State.WASTED_TAIL: (0.15, 0.25),
    State.NEW: (0.12, 0.22),
}


class TokenRows:
    def __init__(self, sides: SideBySide, paint: Paint, query: str = "", mask: Callable[[str], str] = str) -> None:
        self._sides = sides
        self._paint = paint
        self._query = re.compile(re.escape(query), re.IGNORECASE) if query else None
        self._mask = mask
        colors = paint.colors

        def alternating(color: str, strengths: tuple[float, float]) -> tuple[Style, ...]:
            return tuple(Style(color=colors.text, bgcolor=paint.tint(color, strength)) for strength in strengths)

        self._by_state = {state: alternating(colors.states[state], _TINTS[state]) for state in State}
        self._earlier = alternating(colors.muted, (0.02, 0.13))
        self._removed = tuple(s + Style(underline=True) for s in alternating(colors.states[State.MISSED], (0.2, 0.3)))
        self._found = Style(color=colors.background, bgcolor=colors.accent, bold=True, underline=True)

    def rows(self, item: Item, width: int) -> list[Row]:
        """Each row has both panes, and the line between them."""
        if isinstance(item, Line):
            halves = [list(self._line(item, earlier, width)) for earlier in (True, False)]
        else:
            halves = [[self._rule(item, earlier, width)] for earlier in (True, False)]
        divider, blank = Segment("│", self._paint.faint), [Segment(" " * width)]
        return [[*(left or blank), divider, *(right or blank)] for left, right in zip_longest(*halves)]

    def _gutter(self, state: State | None) -> Segment:
        return Segment(" ") if state is None else Segment(GLYPHS[state], self._paint.states[state])

    def _rule(self, item: Heading | Fold, earlier: bool, width: int) -> Row:
        paint, stretch = self._paint, self._sides.stretches[item.stretch]
        if isinstance(item, Heading):
            if (stretch.before if earlier else stretch.after) is None:
                return []
            label = f" {brief(item.text, 30)} "
            label = fitted(label, min(width - 3, cell_len(label)))
            gutter = self._gutter(None if earlier else self._sides.state_at(item.stretch, 0))
            rule = "╌" * (width - 3 - cell_len(label)) + " "
            return [gutter, Segment("╌", paint.faint), Segment(label, paint.muted), Segment(rule, paint.faint)]
        if not (tokens := item.tokens[not earlier]):
            return []
        about = "" if self._sides.verdict.call.route.exact else "~"
        fate = ", same" if item.same else ", gone" if earlier and not item.tokens[1] else ""
        name = f" ▸ {inert_line(item.labels[not earlier])} · {about}{tokens:,}"
        forms = (form for form in (f"{name} tokens{fate}", name + fate) if cell_len(form) <= width - 2)
        text = fitted(next(forms, name), width - 2)
        state = None if earlier else item.state
        style = paint.muted if state is None else self._by_state[state][0] + paint.states[state]
        return [self._gutter(state), Segment(text, style + Style(italic=True)), Segment(" ")]

    def _line(self, line: Line, earlier: bool, width: int) -> Iterator[Row]:
        room = max(2, width - 3)
        row: Row = []
        used = 0
        row_state: State | None = None
        pointed = False
        cell = self._sides.stretches[line.stretch].before if earlier else self._sides.stretches[line.stretch].after
        start = line.span.old_start if earlier else line.span.start
        starts_line = not (cell and start) or cell.piece.text[start - 1] == "\n"

        def finished() -> Row:
            fill = self._by_state[row_state][0] if row_state is State.WASTED_TAIL else None
            pointer = Segment("◀", self._paint.pointer) if pointed else Segment(" ")
            return [self._gutter(row_state), Segment(" ", fill), *row, Segment(" " * (room - used), fill), pointer]

        tokens = list(self._tokens(line, earlier))
        for at, (text, style, state, divergent) in enumerate(tokens, 1):
            size = cell_len(text)
            # A word takes its full stop along to the next row.
            stop = cell_len(tokens[at][0]) if at < len(tokens) and tokens[at][0] in _STOPS else 0
            for part in chop_cells(text, room) if size > room else (text,):
                size = cell_len(part)
                if row and used + size + stop > room:
                    yield finished()
                    row, used, row_state, pointed = [], 0, None, False
                if not row and part.startswith(" ") and part.strip() and not starts_line:
                    part, size = part[1:], size - 1
                starts_line = False
                row.append(Segment(part, style))
                used += size
                pointed = pointed or divergent
                if state is not None and (row_state is None or state is State.WASTED_TAIL):
                    row_state = state
        if row:
            yield finished()

    def _tokens(self, line: Line, earlier: bool) -> Iterator[tuple[str, Style, State | None, bool]]:
        sides, span = self._sides, line.span
        stretch = sides.stretches[line.stretch]
        cell = stretch.before if earlier else stretch.after
        start, end = (span.old_start, span.old_end) if earlier else (span.start, span.end)
        here = sides.earlier_divergence if earlier else sides.divergence
        here = here if here and here[0] == line.stretch and sides.marks_divergence else None
        if cell is None or start == end:
            return
        text, shown = cell.piece.text, _shown(cell.piece.text, self._mask)
        gaps = sides.differences(line.stretch) if line.changed and stretch.versions else []
        changed = [(gap.old_start, gap.old_end) if earlier else (gap.start, gap.end) for gap in gaps]
        changed = [(low, high) for low, high in changed if low < end and high > start]
        states = [] if earlier else sides.states(line.stretch)
        matches = [m.span() for m in self._query.finditer(shown, max(0, start - 200), end + 200)] if self._query else []
        tokens = [text[start:end]] if cell.piece.opaque else drawable(split_short(sides.tokenizer, text[start:end]))
        at = start
        for number, token in enumerate(tokens):
            stop = at + len(token)
            piece = shown[at:stop]
            differs = any(low < stop and high > at for low, high in changed)
            state = states[bisect_right(states, (at, State.NEW)) - 1][1] if states else None
            styles = self._by_state[state] if state is not None else self._removed if differs else self._earlier
            divergent = here is not None and at <= here[1] < stop
            if divergent:
                drawn = piece.translate(_DRAWN_SPACE) if _is_space(piece) else piece.replace("\n", "↵").expandtabs(2)
                yield f"[{drawn}]", self._paint.divergence, state, True
            else:
                drawn = piece.translate(_DRAWN_SPACE if differs and _is_space(piece) else _PLAIN_SPACE)
                found = any(low < stop and high > at for low, high in matches)
                yield drawn, self._found if found else styles[number % 2], state, False
            at = stop
        if here is not None and here[1] == end == len(text):
            yield "[]", self._paint.divergence, None, True


@lru_cache(256)
def _shown(text: str, mask: Callable[[str], str]) -> str:
    return inert(mask(text))


def _is_space(token: str) -> bool:
    """Whether whitespace is all that there is to see in a token, or ends it."""
    return not token.strip(" \t\n\xa0\u200b\ufeff") or token[-1] in " \t\xa0" or token[0] in "\t\xa0\u200b\ufeff"
