"""Ask for a file's name, and export a card, a postmortem or the screen to it."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

from rich.segment import Segment
from textual.screen import Screen

from prefixscope.analysis import Analysis
from prefixscope.errors import InputError
from prefixscope.output import check_output
from prefixscope.prompts.inert import inert_line
from prefixscope.reports.export import export, mask_private, save_screen
from prefixscope.screens.dialogs import Ask
from prefixscope.whatif.plan import Plan
from prefixscope.widgets.panes import Panes

_REDACT = " --redact"


def ask_to_export(screen: Screen[None], analysis: Analysis, plan: Plan, index: int, daily: int) -> None:
    dark = screen.app.current_theme.dark

    def write(path: Path, redact: bool) -> None:
        export(analysis, path, plan=plan or None, index=index, dark=dark, redact=redact, daily_requests=daily)

    hint = f".png or .svg: a card of this request. .html or .md: a postmortem.\nAdd{_REDACT} to hide text and names."
    _ask(screen, "Export", hint, "prefix-break", write)


def ask_to_save_screen(screen: Screen[None], panes: Panes, analysis: Analysis) -> None:
    panes.restyle(mask_private)
    lines, dark = screen_lines(screen), screen.app.current_theme.dark
    panes.restyle()

    def write(path: Path, redact: bool) -> None:
        if redact:
            raise InputError("a screen cannot be redacted; export a card with x")
        save_screen(lines, path, dark=dark, inputs=analysis.paths)

    _ask(
        screen,
        "Save the screen",
        ".png or .svg. Credentials, e-mail addresses and home paths are masked.",
        "screen",
        write,
    )


def screen_lines(screen: Screen[None]) -> list[list[Segment]]:
    lines = []
    for strip in screen._compositor.render_strips():  # Textual's own screenshot is SVG text, not cells
        masked = iter(mask_private(strip.text))
        lines.append([Segment("".join(next(masked) for _ in text), style) for text, style, _ in strip])
    return lines


def _ask(screen: Screen[None], title: str, hint: str, stem: str, write: Callable[[Path, bool], None]) -> None:
    def read(line: str) -> tuple[Path, bool]:
        path = Path(line.removesuffix(_REDACT).strip()).expanduser()
        if path.exists():
            raise InputError(f"{path} exists; choose another name")
        check_output(path)
        return path, line.endswith(_REDACT)

    def run(path: Path, redact: bool) -> None:
        try:
            write(path, redact)
        except InputError as error:
            screen.notify(inert_line(str(error)), severity="error", markup=False, timeout=12)
        else:
            screen.notify(inert_line(f"Saved {path}"), markup=False)

    def start(answer: tuple[Path, bool] | None) -> None:
        if answer:
            screen.run_worker(lambda: run(*answer), thread=True, group="export")

    names = (f"{stem}{f'-{number}' * (number > 1)}.png" for number in count(1))
    screen.app.push_screen(Ask(title, hint, next(name for name in names if not Path(name).exists()), read), start)
