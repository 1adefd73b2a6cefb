from typing import Any

import click

from prefixscope.cli._shared import analysis_options, json_option, load, logs_argument, print_json, print_lines


@click.command("report")
@logs_argument
@json_option
@analysis_options
def command(logs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Print the findings, by cost."""
    analysis = load(logs, **options)
    from prefixscope.reports.text import report_lines

    if as_json:
        print_json(analysis.to_dict())
    else:
        print_lines(report_lines(analysis))
