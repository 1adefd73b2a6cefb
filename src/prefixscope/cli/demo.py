from typing import Any

import click

from prefixscope.cli import explore
from prefixscope.cli._shared import analysis_options
from prefixscope.samples import SAMPLES, sample_path


@click.command("demo")
@click.argument("name", default="demo", type=click.Choice(list(SAMPLES)))
@explore.screen_options
@analysis_options
@click.pass_context
def command(context: click.Context, /, name: str, **options: Any) -> None:
    """Open a synthetic sample session."""
    context.invoke(explore.command, words=(str(sample_path(name)),), follow=False, **options)
