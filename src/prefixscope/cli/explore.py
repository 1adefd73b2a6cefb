import os
import sys
from typing import TYPE_CHECKING, Any

import click

from prefixscope.cli._edits import TakesEdits
from prefixscope.cli._shared import analysis_options, load, print_lines

if TYPE_CHECKING:
    from prefixscope.app import BaseApp


def screen_options(command: Any) -> Any:
    command = click.option("--daily", metavar="N", help="Requests a day, for the monthly projection.")(command)
    return click.option("--light", is_flag=True, help="Start in the light theme.")(command)


@click.command("explore", cls=TakesEdits)
@click.argument("words", nargs=-1, type=click.Path(readable=False), metavar="[LOG]... [EDIT]...")
@click.option("--follow", is_flag=True, help="Show a growing log live.")
@screen_options
@analysis_options
def command(words: tuple[str, ...], follow: bool, daily: str | None, light: bool, **options: Any) -> None:
    """Open the explorer (the default). With no terminal, print the report."""
    import gc

    gc.disable()  # imports make many objects and no garbage
    from prefixscope.reports.text import report_lines
    from prefixscope.reports.volume import DEFAULT_DAILY_REQUESTS, read_volume
    from prefixscope.whatif.plan import split_arguments

    plan, logs = split_arguments(words)
    volume = read_volume(daily) if daily else DEFAULT_DAILY_REQUESTS
    if follow and (not logs or "-" in logs):
        raise click.UsageError("--follow needs the name of a file.")
    if not sys.stdout.isatty():
        if not logs or follow or plan:
            raise click.UsageError("This needs a terminal. Without one, use report or simulate on a log.")
        return print_lines(report_lines(load(logs, **options)))
    raise_frame_rate()
    from prefixscope.app import ExplorerApp
    from prefixscope.logs.sources import find_sources

    follower = None
    if follow:
        from prefixscope.following import Follower

        follower = Follower(logs, **options)
    if "-" in logs:
        find_sources(["-"])  # takes in the pipe, before the terminal takes its place
    app = ExplorerApp(logs, plan=plan, daily=volume, follower=follower, light=light, **options)
    gc.freeze()
    gc.enable()
    return run_app(app)


def raise_frame_rate() -> None:
    """Call before Textual is imported. It draws only on changes, but at its default rate each waits up to 17 ms."""
    os.environ.setdefault("TEXTUAL_FPS", "1000")


def run_app(app: "BaseApp") -> None:
    if not sys.stdin.isatty():  # the log came through a pipe, and the keys must come from the terminal
        try:
            os.dup2(os.open("CONIN$" if os.name == "nt" else "/dev/tty", os.O_RDWR), 0)
        except OSError:
            raise click.UsageError("There is no terminal to read keys from. Use report instead.") from None
    sys.setswitchinterval(0.001)  # a frame waits this long for a simulating thread, several times over
    if error := app.run():
        raise error
    click.get_current_context().exit(app.return_code or 0)
