"""Small questions: pick one of a list, or type a line."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from prefixscope.errors import InputError
from prefixscope.prompts.inert import inert_line

_T = TypeVar("_T")


class Dialog(ModalScreen[_T], Generic[_T]):
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 60%;
        & > Vertical {
            width: 90; max-width: 96%; height: auto; max-height: 90%;
            border: round $primary; border-title-style: bold; border-subtitle-color: $text-muted;
            background: $surface; padding: 0 1;
        }
        OptionList, OptionList:focus {
            height: auto; max-height: 60vh; border: none; padding: 0; background: $surface; background-tint: 0%;
            text-wrap: nowrap; text-overflow: ellipsis; scrollbar-size-vertical: 1;
        }
        Input, Input:focus { border: none; height: 1; margin: 1 0 0 0; padding: 0 1; background: $panel; }
        .hint { color: $text-muted; height: auto; }
        .problem { color: $error; height: auto; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", "Close")]

    def frame(self, title: str) -> Vertical:
        frame = Vertical()
        frame.border_title, frame.border_subtitle = Text(title), "Esc closes"
        return frame

    def action_close(self) -> None:
        self.finish(None)

    def finish(self, answer: _T | None) -> None:
        if self.is_current:  # a second key may arrive before the dialog has gone
            self.dismiss(answer)


class Pick(Dialog[_T]):
    def __init__(self, title: str, options: Sequence[tuple[Text, _T]]) -> None:
        super().__init__()
        self._title = title
        self._options = options

    def compose(self) -> ComposeResult:
        with self.frame(self._title):
            yield OptionList(*(label for label, _ in self._options))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.finish(self._options[event.option_index][1])


class Ask(Dialog[_T]):
    """`read` turns the line into the answer, and raises InputError to have it typed again."""

    def __init__(self, title: str, hint: str, value: str, read: Callable[[str], _T]) -> None:
        super().__init__()
        self._title, self._hint, self._value, self._read = title, hint, value, read

    def compose(self) -> ComposeResult:
        with self.frame(self._title):
            yield Static(Text(self._hint), classes="hint")
            yield Input(self._value, select_on_focus=not self._value.startswith("--"))
            yield Static(classes="problem")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        try:
            self.finish(self._read(event.value.strip()))
        except InputError as error:
            self.query_one(".problem", Static).update(Text(inert_line(str(error))))
