from typing import Any

import click

from prefixscope.cli._shared import analysis_options, load, logs_argument, print_lines


@click.command("diff")
@logs_argument
@click.option("--request", type=int, metavar="N", help="The request to show; by default the costliest break.")
@click.option("--against", type=int, metavar="M", help="By default the request that it should have reused.")
@analysis_options
def command(logs: tuple[str, ...], request: int | None, against: int | None, **options: Any) -> None:
    """Print one comparison. Two files of one request each work too."""
    analysis = load(logs, **options)
    from prefixscope.reports.text import diff_lines

    pair = len(analysis.verdicts) == 2
    index = analysis.index_of(request) if request is not None else 1 if pair else analysis.costliest
    other = analysis.index_of(against) if against is not None else 0 if pair and index else None
    print_lines(diff_lines(analysis, analysis.as_sent.verdict(index, other)))
