"""A screen of text: a title, a column that scrolls, and a line of keys."""

from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen

from prefixscope.screens.learn.voice import Voice
from prefixscope.widgets.labels import Drawn
from prefixscope.widgets.paint import Paint

_T = TypeVar("_T")


class Page(Screen[_T], Generic[_T]):
    DEFAULT_CSS = """
    Page {
        background: $background;
        #heading, #keys { height: 1; padding: 0 1; background: $surface; }
        VerticalScroll { align: center middle; scrollbar-size-vertical: 1; }
        #body { width: 100%; max-width: 96; height: auto; padding: 0 2; }
    }
    """
    ALLOW_SELECT = False
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("l", "language", show=False)]

    def __init__(self, voice: Voice) -> None:
        super().__init__()
        self.voice = voice

    def compose(self) -> ComposeResult:
        yield Drawn(id="heading")
        with VerticalScroll():
            yield (body := Drawn(id="body"))
        yield Drawn(id="keys")
        body.auto_links = False

    def heading(self, paint: Paint) -> Text:
        raise NotImplementedError

    def body(self, paint: Paint, width: int) -> Text:
        raise NotImplementedError

    def keys(self) -> list[tuple[str, str]]:
        raise NotImplementedError

    def on_screen_resume(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        self.query_one("#heading", Drawn).draw(lambda paint, _: self.heading(paint))
        self.query_one("#body", Drawn).draw(self.body)
        keys = self.query_one("#keys", Drawn)
        keys.draw(lambda paint, width: self.voice.keys(self.keys(), paint, width))
        self.call_after_refresh(keys.refresh)  # only then is it known whether the column scrolls

    def action_language(self) -> None:
        self.voice.switch()
        self.redraw()

    def finish(self, result: _T) -> None:
        if self.is_active:  # a second key may arrive before the page has gone
            self.dismiss(result)
