"""Progress while a log loads."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, TypeAlias

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.widgets import ProgressBar, Static

from prefixscope.errors import InputError
from prefixscope.prompts.inert import inert_line
from prefixscope.screens.background import Abandoned, keep_going

if TYPE_CHECKING:
    from prefixscope.analysis import Analysis

Load: TypeAlias = Callable[[Callable[[int, int], None]], "Analysis"]
"""Makes an analysis, and calls its argument with the bytes read and their total."""


class LoadingScreen(Screen["Analysis | InputError | None"]):
    """Its result is None if the user cancels."""

    DEFAULT_CSS = """
    LoadingScreen {
        align: center middle;
        Vertical { width: 64; max-width: 96%; height: auto; border: round $primary; padding: 1 2; }
        ProgressBar { margin: 1 0; width: 100%; }
        Bar { width: 1fr; }
        #state { color: $text-muted; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "finish", "Cancel")]

    def __init__(self, name: str, load: Load) -> None:
        super().__init__()
        self._label, self._load = inert_line(name), load
        self._progress = (0, 0)

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(Text(f"Reading {self._label}"))
            yield ProgressBar(total=1, show_eta=False)
            yield Static("Esc cancels", id="state")

    def on_mount(self) -> None:
        self._read()
        self.set_interval(0.1, self._show_progress)

    def _show_progress(self) -> None:
        done, total = self._progress
        for bar in self.query(ProgressBar) if total else ():
            bar.update(total=total, progress=min(done, total))
            state = "Comparing requests" if done >= total else f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
            self.query_one("#state", Static).update(f"{state} · Esc cancels")

    @work(thread=True)
    def _read(self) -> None:
        def progress(done: int, total: int) -> None:
            keep_going()
            self._progress = (done, total)

        try:
            self.call_later(self.action_finish, self._load(progress))
        except InputError as error:
            self.call_later(self.action_finish, error)
        except Abandoned:
            pass

    def action_finish(self, result: "Analysis | InputError | None" = None) -> None:
        if self.is_attached and self in self.app.screen_stack:
            while self.app.screen is not self:  # the command palette may be open
                self.app.pop_screen()
            if result is None:
                self.workers.cancel_node(self)
            self.dismiss(result)
