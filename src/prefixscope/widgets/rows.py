"""A list with a cursor that draws only the rows in sight."""

from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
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

    def draw(self, row: int, width: int) -> Text:
        raise NotImplementedError

    def moved(self) -> None:
        """The user has moved the cursor."""

    def set_count(self, count: int) -> None:
        self.count = count
        self.cursor = max(0, min(self.cursor, count - 1))
        self.virtual_size = Size(1, count)
        self.refresh()

    def put_cursor(self, row: int, centre: bool = False) -> None:
        self.cursor = max(0, min(row, self.count - 1))
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, center=centre, immediate=True, force=True)
        self.refresh()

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

    def render_line(self, y: int) -> Strip:
        row, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if row >= self.count:
            return Strip.blank(width, self.rich_style)
        style = self.rich_style + self.row_style(row)
        segments = Text.assemble(self.draw(row, width)).render(self.app.console)  # so that its own style applies
        return Strip(segments).apply_style(style).adjust_cell_length(width, style)
