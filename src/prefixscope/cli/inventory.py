from typing import Any

import click

from prefixscope.cli._shared import analysis_options, load, logs_argument, print_lines


@click.command("inventory")
@logs_argument
@click.option("--full", is_flag=True, help="Show every prompt, the whole of each section, and the tools' JSON.")
@analysis_options
def command(logs: tuple[str, ...], full: bool, **options: Any) -> None:
    """Print each section's content, tokens and cache effect, as Markdown."""
    analysis = load(logs, **options)
    from prefixscope.reports.inventory_page import inventory_lines

    print_lines(inventory_lines(analysis, full))
