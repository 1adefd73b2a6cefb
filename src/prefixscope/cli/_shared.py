"""What the commands that read logs have in common."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from prefixscope.analysis import Analysis

_Command = TypeVar("_Command", bound=Callable[..., Any])

logs_argument = click.argument("logs", nargs=-1, required=True, type=click.Path(readable=False), metavar="LOG...")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
force_option = click.option("--force", is_flag=True, help="Replace an existing output file.")


def analysis_options(command: _Command) -> _Command:
    """Adds the keyword arguments of `load`."""
    rules = "Use one rule set for all: ideal, anthropic, openai, deepseek, gemini, vllm, sglang or llama.cpp."
    command = click.option("--settings", metavar="FILE", help="Rules and prices, instead of your settings.toml.")(
        command
    )
    command = click.option("--tokenizer", metavar="NAME", help="A Hugging Face model or a folder.")(command)
    return click.option("--rules", metavar="NAME", help=rules)(command)


def load(logs: Sequence[str], **options: Any) -> "Analysis":
    """Analyse logs, and tell of skipped records on stderr."""
    import gc

    gc.disable()  # the process ends with the command, and its data has no cycles
    from prefixscope.analysis import analyze
    from prefixscope.reports.notices import record_faults

    try:
        analysis = analyze(logs, **options)
        kept: list[object] = [analysis]
        kept.append(kept)  # a frozen cycle, so that the process ends without freeing each object
    finally:
        gc.freeze()
        gc.enable()
    for line in record_faults(analysis):
        click.echo(line, err=True)
    return analysis


def print_lines(lines: Iterable[str]) -> None:
    click.echo("\n".join(lines))


def print_json(value: object) -> None:
    import msgspec

    from prefixscope.dialects.wire import dump

    click.echo(msgspec.json.format(dump(value), indent=2))
