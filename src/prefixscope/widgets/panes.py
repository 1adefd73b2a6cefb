"""Two prompts side by side. They scroll as one, and only the rows in sight are tokenised and wrapped."""

from collections.abc import Callable
from itertools import chain, repeat
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from prefixscope.diagnosis.side_by_side import SideBySide
from prefixscope.widgets.folds import Fold, Folds, Item, Line
from prefixscope.widgets.paint import paint_of
from prefixscope.widgets.rows import filled
from prefixscope.widgets.token_rows import Row, TokenRows


def pane_width(width: int) -> int:
    """The panes are equally wide, so that equal text wraps alike."""
    return max(6, (width - 2) // 2)


class Panes(Widget, can_focus=True):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Panes { height: 1fr; background: $background; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "scroll(1)", show=False),
        Binding("up,k", "scroll(-1)", show=False),
        Binding("pagedown,space", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("home,g", "edge(False)", show=False),
        Binding("end,G", "edge(True)", show=False),
        Binding("enter", "open_fold", "Unfold"),
        Binding("z", "unfold_all", "Unfold all"),
        Binding("full_stop", "recentre", "To the break"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._folds: Folds | None = None
        self._items: list[Item] = []
        self._query = ""
        self._mask: Callable[[str], str] = str
        self._drawer: TokenRows | None = None
        self._wrapped: dict[Item, list[Row]] = {}
        self._top = (0, 0)
        """The item at the top, and how many of its rows are above."""
        self._anchor: tuple[int, int, bool] | None = None
        """A place to bring into sight at the next drawing."""
        self._in_sight: list[tuple[Item, Row]] | None = None
        self._strips: list[Strip] = []
        self._style = Style.null()
        self._fitted_to = Size()
        self._moved = self.auto_links = False

    def show(self, sides: SideBySide) -> None:
        self._folds = Folds(sides)
        self._items = self._folds.items()
        self._top = (0, 0)
        self.action_recentre()
        self.restyle()

    def restyle(self, mask: Callable[[str], str] = str) -> None:
        self._mask, self._drawer = mask, None
        self._wrapped.clear()
        self._redraw()

    def search(self, query: str, number: int) -> int:
        """Go to a match, counting around from the first. Returns how many there are."""
        self._query = query
        matches = self._folds.find(query) if self._folds and query else []
        if self._folds and matches:
            self._anchor = index, offset, earlier = matches[number % len(matches)]
            self._folds.reveal(index, offset, 2, 2, earlier)
            self._items = self._folds.items()
        self.restyle()
        return len(matches)

    def _fit(self) -> None:
        """Textual draws a resized widget before it tells it so; this makes that first frame right."""
        if self.size != self._fitted_to:
            self._fitted_to, self._top = self.size, (self._top[0], 0)
            if not self._moved:
                self.action_recentre()
            self.restyle(self._mask)

    def _redraw(self) -> None:
        self._in_sight, self._strips = None, []
        self.refresh()

    def _rows(self, index: int) -> list[Row]:
        item = self._items[index]
        if (rows := self._wrapped.get(item)) is None:
            assert self._folds is not None
            self._drawer = self._drawer or TokenRows(self._folds.sides, paint_of(self), self._query, self._mask)
            if len(self._wrapped) > 2_000:
                self._wrapped.clear()
            rows = self._wrapped[item] = self._drawer.rows(item, pane_width(self.size.width))
        return rows

    def _shift(self, place: tuple[int, int], by: int) -> tuple[int, int]:
        index, row = place[0], place[1] + by
        while row < 0 and index > 0:
            index -= 1
            row += len(self._rows(index))
        while row >= len(self._rows(index)) and index + 1 < len(self._items):
            row -= len(self._rows(index))
            index += 1
        return index, max(0, min(row, len(self._rows(index)) - 1))

    def _visible(self) -> list[tuple[Item, Row]]:
        if self._in_sight is not None or not self._items or not self._folds:
            return self._in_sight or []
        height = self.size.height
        if self._anchor:
            index, offset, earlier = self._anchor
            lines = self._folds.lines(index)
            line = lines[self._folds.line_at(index, offset, earlier)] if lines else None
            at = self._items.index(line) if line in self._items and line else 0
            rows = self._rows(at)
            pointed = next((number for number, row in enumerate(rows) if row[-1].text == "◀"), 0)
            self._top, self._anchor = self._shift((at, pointed), -(height // 3)), None
        self._top = (min(self._top[0], len(self._items) - 1), self._top[1])
        for _ in range(2):
            self._in_sight = []
            index, skipped = self._top
            while index < len(self._items) and len(self._in_sight) < height:
                self._in_sight += [(self._items[index], row) for row in self._rows(index)[skipped:]]
                index, skipped = index + 1, 0
            if (spare := height - len(self._in_sight)) <= 0 or self._top == (0, 0):
                break
            self._top = self._shift(self._top, -spare)
        return self._in_sight or []

    def render_lines(self, crop: Region) -> list[Strip]:
        self._fit()
        # Textual also asks when only a neighbour has changed.
        if not self._strips or self._style != self.rich_style:
            self._lay_out()
        return super().render_lines(crop)

    def _lay_out(self) -> None:
        (width, height), faint, self._style = self.size, paint_of(self).faint, self.rich_style
        visible, blank = self._visible(), Segment(" " * pane_width(width))
        count, shown = max(1, len(self._items)), len({item for item, _ in visible[:height]})
        scrolls = self._top != (0, 0) or len(visible) > height or shown < len(self._items)
        first = self._top[0] * height // count
        thumb = range(first, first + 1 + shown * height // count) if scrolls else ()
        rows = chain((row for _, row in visible), repeat([blank, Segment("│", faint), blank]))
        self._strips = [
            filled([*row, Segment(" " * (width % 2) + ("▐" if y in thumb else " "), faint)], width, self._style)
            for y, row in zip(range(height), rows, strict=False)
        ]

    def render_line(self, y: int) -> Strip:
        return self._strips[y]

    def action_scroll(self, by: int) -> None:
        if self._items:
            self._top, self._moved = self._shift(self._top, by), True
            self._redraw()

    def action_page(self, direction: int) -> None:
        self.action_scroll(direction * max(1, self.size.height - 2))

    def action_edge(self, bottom: bool) -> None:
        self._top = (max(0, len(self._items) - 1) if bottom else 0, 0)
        self.action_scroll(10**6 if bottom else 0)

    def action_recentre(self) -> None:
        if self._folds and self._items:
            sides = self._folds.sides
            other = sides.earlier_divergence if sides.marks_divergence else None
            self._anchor, self._moved = min((*sides.focus, False), (*(other or sides.focus), True)), False
            self._redraw()

    def action_open_fold(self) -> None:
        self._open(next((item for item, _ in self._visible()[: self.size.height] if isinstance(item, Fold)), None))

    def action_unfold_all(self) -> None:
        if self._folds:
            self._folds.all_open = not self._folds.all_open
            self._items = self._folds.items()
            self.action_recentre()

    def _open(self, item: Item | None) -> None:
        if self._folds and isinstance(item, Fold):
            self._folds.open(item)
            self._items, self._moved = self._folds.items(), True
            self._redraw()

    def on_click(self, event: events.Click) -> None:
        visible = self._visible()
        if event.y < len(visible) and not isinstance(visible[event.y][0], Line):
            self._open(visible[event.y][0])

    def on_mouse_scroll_down(self) -> None:
        self.action_scroll(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_scroll(-3)
