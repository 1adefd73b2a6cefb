from pathlib import Path
from typing import Any

import click

from prefixscope.cli._edits import TakesEdits, plan_and_logs, words_argument
from prefixscope.cli._shared import analysis_options, force_option, load


@click.command("export", cls=TakesEdits)
@words_argument
@click.option("-o", "--output", type=Path, required=True, metavar="FILE", help="Ends in .svg, .png, .html or .md.")
@click.option("--request", "number", type=int, metavar="N", help="The request to show, instead of the costliest.")
@click.option("--redact", is_flag=True, help="Hide all prompt text and identifying names.")
@click.option("--light", is_flag=True, help="Use light colours.")
@click.option("--daily", type=click.IntRange(1, 10**12), metavar="N", help="Scale to N requests a day.")
@force_option
@analysis_options
def command(
    words: tuple[str, ...],
    output: Path,
    number: int | None,
    redact: bool,
    light: bool,
    daily: int | None,
    force: bool,
    **options: Any,
) -> None:
    """Write a card for a slide (.svg, .png) or a postmortem (.html, .md).

    It shows the break as it was sent, and what the edits would save; without edits, what the best plan would.
    Credentials, e-mail addresses and home paths are always masked.
    """
    from prefixscope.prompts.inert import inert_line
    from prefixscope.reports.export import check_export, export

    plan, logs = plan_and_logs(words)
    check_export(output, logs, force)
    analysis = load(logs, **options)
    index = None if number is None else analysis.index_of(number)
    files = export(
        analysis, output, plan=plan, index=index, dark=not light, redact=redact, daily_requests=daily, replace=force
    )
    click.echo(inert_line(f"Wrote {', '.join(map(str, files))}."), err=True)
