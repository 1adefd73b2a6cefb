"""A list with a cursor that draws only the rows in sight."""

from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from prefixscope.widgets.paint import paint_of


def fitted(text: str, width: int) -> str:
    """Padded or cut to exactly that many cells."""
    width = max(0, width)
    return (
        set_cell_size(text, width)
        if cell_len(text) <= width
        else set_cell_size(text, max(0, width - 1)) + "…" * bool(width)
    )


def filled(segments: list[Segment], width: int, style: Style) -> Strip:
    """A row of exactly that width, on that background."""
    return Strip(Segment.apply_style(Segment.adjust_line_length(segments, width), style), width)


class RowList(ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    RowList {
        border: round $border-blurred;
        border-title-color: $foreground;
        border-subtitle-color: $text-muted;
        background: $background;
        overflow: hidden auto;
        scrollbar-size-vertical: 1;
        &:focus { border: round $primary; border-title-color: $primary; border-title-style: bold; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "cursor(1)", show=False),
        Binding("up,k", "cursor(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("home,g", "cursor(-1000000000)", show=False),
        Binding("end,G", "cursor(1000000000)", show=False),
    ]

    cursor = 0
    count = 0
    _style, _width, _blank = Style.null(), 0, Strip.blank(0)

    def draw(self, row: int, width: int) -> Text:
        raise NotImplementedError

    def moved(self) -> None:
        """The user has moved the cursor."""

    def set_count(self, count: int) -> None:
        self.count = count
        self.cursor = max(0, min(self.cursor, count - 1))
        self.virtual_size, self.auto_links = Size(1, count), False
        self.refresh()

    def put_cursor(self, row: int, centre: bool = False) -> None:
        first, last = sorted((self.cursor, row := max(0, min(row, self.count - 1))))
        self.cursor = row
        self.scroll_to_region(Region(0, row, 1, 1), animate=False, center=centre, immediate=True, force=True)
        self.refresh_rows(first, last + 1)

    def refresh_rows(self, start: int, end: int) -> None:
        """Redraw only these, which is several times as quick as the whole box."""
        top = self.scroll_offset.y
        if (count := min(end, top + self.size.height) - (start := max(start, top))) > 0:
            self.refresh_lines(start, count)

    def set_subtitle(self, text: str) -> None:
        """Setting `border_subtitle` would redraw the whole box."""
        self._border_subtitle = Content(text) if text else None
        self.refresh(Region(-1, self.size.height, self.size.width + 2, 1))

    def action_cursor(self, by: int) -> None:
        self.put_cursor(self.cursor + by)
        self.moved()

    def action_page(self, direction: int) -> None:
        self.action_cursor(direction * max(1, self.scrollable_content_region.height - 1))

    def row_at(self, screen_y: int) -> int:
        return screen_y - self.content_region.y + self.scroll_offset.y

    def row_style(self, row: int) -> Style:
        paint = paint_of(self)
        return Style.null() if row != self.cursor else paint.cursor if self.has_focus else paint.blurred_cursor

    def render_lines(self, crop: Region) -> list[Strip]:
        self._style, self._width = self.rich_style, self.scrollable_content_region.width  # both are slow to work out
        self._blank = Strip.blank(self._width, self._style)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if (row := y + self.scroll_offset.y) >= self.count:
            return self._blank
        segments = Text.assemble(self.draw(row, self._width)).render(self.app.console)  # so that its own style applies
        return filled(list(segments), self._width, self._style + self.row_style(row))
