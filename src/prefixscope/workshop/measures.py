"""What a lesson reads off a simulation."""

from collections.abc import Callable
from datetime import datetime

from prefixscope.diagnosis.verdict import Verdict
from prefixscope.whatif.simulation import Simulation
from prefixscope.words import money, percent


def losses(simulation: Simulation, across: datetime | None = None) -> list[Verdict]:
    """The requests that paid again for something. With `across`, only for what was last sent before that moment."""
    verdicts = [
        verdict for index in range(len(simulation.calls)) if (verdict := simulation.verdict(index)).wasted_tokens
    ]
    if across is None:
        return verdicts
    moment = across.timestamp()
    return [v for v in verdicts if v.compared and v.compared.request.time < moment <= v.call.request.time]


def lost_tokens(simulation: Simulation, across: datetime | None = None) -> int:
    return sum(verdict.wasted_tokens for verdict in losses(simulation, across))


def token_states(simulation: Simulation) -> list[int]:
    """How many of all its tokens are in each of the four states."""
    states = (simulation.verdict(index).states for index in range(len(simulation.calls)))
    return [sum(column) for column in zip(*states, strict=True)]


def first_token_seconds(simulation: Simulation, prefill_rate: int) -> float:
    """The mean time to compute what the cache did not serve."""
    totals = simulation.totals
    return totals.computed / totals.requests / prefill_rate


FIGURES: dict[str, Callable[[Simulation], str]] = {
    "requests": lambda run: f"{run.totals.requests:,}",
    "hit_rate": lambda run: percent(run.totals.hit_rate),
    "cost": lambda run: money(run.totals.cost),
    "input_tokens": lambda run: f"{run.totals.input:,}",
    "read_tokens": lambda run: f"{run.totals.read:,}",
    "computed_tokens": lambda run: f"{run.totals.computed:,}",
    "lost_tokens": lambda run: f"{lost_tokens(run):,}",
    "breaks": lambda run: f"{len(losses(run)):,}",
}
"""What `{{name}}` stands for in a lesson's text. All are of the traffic as it was sent."""
