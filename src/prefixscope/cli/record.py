"""`prefixscope record`: a reverse proxy that logs model calls."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from prefixscope.errors import InputError
from prefixscope.words import counted

if TYPE_CHECKING:
    from prefixscope.capture.journal import Journal

DEFAULT_PORT = 8484


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--upstream", "address", required=True, metavar="URL", help="The base URL of the model server.")
@click.option("-o", "--output", required=True, type=Path, metavar="LOG", help="The log to create or append to.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help=f"The port to listen on, at 127.0.0.1.  [default: {DEFAULT_PORT}, or a free one with a command]",
)
@click.argument("program", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
@click.pass_context
def command(ctx: click.Context, address: str, output: Path, port: int | None, program: tuple[str, ...]) -> None:
    """Record model calls on their way to a server.

    With a command, runs it with the SDKs' base URLs set, prints the report, and exits with the command's status.
    Without one, records until Ctrl+C. The log holds prompts and replies, and no API keys.

    \b
      prefixscope record --upstream https://api.anthropic.com -o calls.jsonl -- python app.py
    """
    from prefixscope.capture.foreground import Foreground, resolve
    from prefixscope.capture.journal import Journal
    from prefixscope.capture.recorder import recording
    from prefixscope.capture.upstream import Upstream, proxy_exemption

    upstream = Upstream(address)
    arguments = resolve(program) if program else None
    journal = Journal(output, _say)
    if port is None:
        port = 0 if arguments else DEFAULT_PORT
    # While a long request is being logged, other streams wait this long for the interpreter, not the usual 5 ms.
    sys.setswitchinterval(0.0005)
    foreground = Foreground()
    status = 0
    with foreground.catching_signals(), recording(upstream, journal, port) as recorder:
        variables = upstream.sdk_variables(recorder, os.environ)
        settings = [f"{name}={value}" for name, value in variables.items() if name.endswith("_BASE_URL")]
        _say(f"Recording calls to {upstream.url.netloc.decode()} in {output}, for programs run with:")
        for setting in settings:
            _say(f"  {setting}")
        if arguments:
            status = foreground.run(arguments, {**os.environ, **variables, **proxy_exemption(os.environ)})
        else:
            _say("Press Ctrl+C to stop.")
            foreground.wait()
    _say(_summary(journal))
    if arguments and journal.recorded > journal.failed:
        _report(ctx, output)
    ctx.exit(status)


def _say(message: str) -> None:
    click.echo(message, err=True)


def _summary(journal: "Journal") -> str:
    if not journal.recorded and not journal.lost:
        return "No model calls were recorded. A program that sets its own base URL must be given the recorder's."
    summary = f"Recorded {counted(journal.recorded, 'call')} in {journal.path}"
    if journal.failed:
        summary += f", of which {journal.failed:,} failed"
    if journal.lost:
        summary += f"; {journal.lost:,} could not be logged"
    return summary + "."


def _report(ctx: click.Context, log: Path) -> None:
    """Print the report as `prefixscope report LOG` would. Its failure must not replace the command's status."""
    from prefixscope.cli.report import command as report
    from prefixscope.prompts.inert import inert_line

    try:
        with report.make_context("report", ["--", str(log)], parent=ctx.parent) as context:
            report.invoke(context)
    except (InputError, click.ClickException) as error:
        _say(f"No report: {inert_line(str(error))}")
