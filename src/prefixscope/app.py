"""The application: it wires screens together."""

import gc
import traceback
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from rich.text import Text
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.filter import ANSIToTruecolor, LineFilter
from textual.screen import Screen
from textual.worker import WorkerFailed

from prefixscope.analysis import Analysis, analyze
from prefixscope.errors import InputError
from prefixscope.following import POLL_SECONDS, Follower
from prefixscope.prompts.inert import inert_line
from prefixscope.reports.volume import DEFAULT_DAILY_REQUESTS
from prefixscope.screens.loading import Load, LoadingScreen
from prefixscope.screens.main import MainScreen
from prefixscope.whatif.plan import Plan
from prefixscope.widgets.paint import DARK_THEME, LIGHT_THEME, THEMES

if TYPE_CHECKING:
    from prefixscope.screens.start import StartScreen


_OBJECTS_FOR_A_REQUEST = 100
"""Remembered simulations hold about so many, none of them in cycles; collecting them only stalls a drag."""


class BaseApp(App[InputError | None]):
    """Themes, quitting and crash reports. Its result is the error that ended it, if any."""

    TITLE = "prefixscope"
    PAUSE_GC_ON_SCROLL = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", show=False, priority=True),
        Binding("d", "switch_theme", show=False),
    ]

    def __init__(self, light: bool = False) -> None:
        super().__init__()
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = LIGHT_THEME if light else DARK_THEME

    def action_switch_theme(self) -> None:
        self.theme = LIGHT_THEME if self.current_theme.dark else DARK_THEME

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Nothing here has ANSI colours, and looking for them takes a tenth of each frame."""
        return [each for each in super().get_line_filters() if not isinstance(each, ANSIToTruecolor)]

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if isinstance(screen, MainScreen):
            yield from screen.commands()
        yield SystemCommand("Light or dark", "", self.action_switch_theme)
        yield SystemCommand("Quit", "", self.action_quit)

    def _handle_exception(self, error: Exception) -> None:
        """Textual's own report prints local variables and the error's message, and either may hold prompt text."""
        self._return_code = 1
        if self._exception is None:
            self._exception = error
            self._exception_event.set()
        cause = error.error if isinstance(error, WorkerFailed) else error
        frames = "".join(traceback.format_tb(cause.__traceback__))
        self.panic(Text(f"prefixscope crashed with {type(cause).__name__}. This report holds no log text.\n{frames}"))


class ExplorerApp(BaseApp):
    """Opens logs, or the start screen if there are none. `options` are those of `analyze`."""

    def __init__(
        self,
        paths: Iterable[str] = (),
        *,
        plan: Plan = (),
        daily: int = DEFAULT_DAILY_REQUESTS,
        follower: Follower | None = None,
        light: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(light)
        self._paths, self._options, self._follower = list(paths), options, follower
        self._plan, self._daily = plan, daily
        self._catching_up = False

    def on_mount(self) -> None:
        if self._follower:
            self._open(f"{self._paths[0]} (waiting for its first call)", self._follower.load)
        elif self._paths:
            self._open_paths(self._paths)
        else:
            from prefixscope.screens.start import StartScreen

            self.push_screen(StartScreen())

    def on_start_screen_opened(self, event: "StartScreen.Opened") -> None:
        self._open_paths([str(event.path)])

    def _open_paths(self, paths: list[str]) -> None:
        self._open(", ".join(paths[:3]), lambda progress: analyze(paths, progress=progress, **self._options))

    def _open(self, name: str, load: Load) -> None:
        self.push_screen(LoadingScreen(name, load), self._loaded)

    def _loaded(self, result: Analysis | InputError | None) -> None:
        if isinstance(result, Analysis):
            gc.freeze()
            gc.set_threshold(_OBJECTS_FOR_A_REQUEST * max(2_000, len(result.verdicts)))
            self.push_screen(screen := MainScreen(result, self._plan, self._daily))
            if follower := self._follower:
                self.set_interval(POLL_SECONDS, lambda: self._catch_up(follower, screen))
        elif self._paths:
            self.exit(result)
        elif result:
            self.notify(inert_line(str(result)), severity="error", markup=False, timeout=10)

    def _catch_up(self, follower: Follower, screen: MainScreen) -> None:
        def poll() -> None:
            try:
                if analysis := follower.catch_up(screen.analysis):
                    screen.call_later(screen.log_changed, analysis)
            except InputError as error:
                screen.warn(f"No longer following: {error}")
            else:
                screen.call_later(setattr, self, "_catching_up", False)

        if not self._catching_up:
            self._catching_up = True
            self.run_worker(poll, thread=True, group="follow")
