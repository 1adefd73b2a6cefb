from typing import Any

import click

from prefixscope.cli._shared import analysis_options, load, logs_argument


def _rate(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        rate = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        rate = -1
    if not 0 <= rate <= 1:
        raise click.BadParameter("give a rate from 0 to 1, such as 0.7, or a percentage, such as 70%")
    return rate


@click.command("check")
@logs_argument
@click.option("--min-hit-rate", metavar="RATE", callback=_rate, help="Fail under this hit rate, such as 0.7.")
@click.option("--baseline", metavar="LOG", help="Fail if the prefix differs from that log's.")
@click.option("--max-skipped", metavar="N", type=click.IntRange(0), help="Accept this many unreadable records.")
@click.option("--config", metavar="FILE", help="Read [tool.prefixscope] here, not in the nearest pyproject.toml.")
@analysis_options
def command(
    logs: tuple[str, ...],
    min_hit_rate: float | None,
    baseline: str | None,
    max_skipped: int | None,
    config: str | None,
    **options: Any,
) -> None:
    """Fail on a cache break, a low hit rate or a changed prefix.

    The exit status is 0 for a pass, 1 for a failure, and 2 for bad usage or unreadable input.
    """
    from prefixscope.reports.gate import check
    from prefixscope.reports.gate_policy import load_policy

    policy, origin = load_policy(config, {"min-hit-rate": min_hit_rate, "max-skipped": max_skipped})
    analysis = load(logs, **options)
    gate = check(analysis, policy, None if baseline is None else load([baseline], **options), origin)
    click.echo(str(gate))
    raise SystemExit(0 if gate else 1)
