"""A lesson's figures and the state of its goal, as lines."""

from collections.abc import Callable

from rich.text import Text

from prefixscope.diagnosis.side_by_side import State
from prefixscope.reports.volume import per_month
from prefixscope.screens.learn.voice import Voice
from prefixscope.whatif.simulation import Simulation
from prefixscope.widgets.paint import Paint
from prefixscope.words import money, percent, seconds
from prefixscope.workshop.exercise import Exercise
from prefixscope.workshop.goals import Outcome
from prefixscope.workshop.measures import first_token_seconds


def _pair(name: str, figure: Callable[[Simulation], str], simulation: Simulation, paint: Paint) -> Text:
    """As sent, and after an arrow under the plan."""
    if not simulation.plan:
        return Text.assemble((f"{name} ", paint.muted), (figure(simulation), paint.strong))
    style = paint.warning if simulation.impossible else paint.good if simulation.gain > 0 else paint.bad
    return Text.assemble(
        (f"{name} ", paint.muted),
        (figure(simulation.as_sent), paint.plain),
        (" → ", paint.muted),
        (figure(simulation), style if simulation.gain else paint.strong),
    )


def totals(simulation: Simulation, say: Voice, paint: Paint) -> list[Text]:
    return [
        _pair(say("hit_rate"), lambda run: percent(run.totals.hit_rate), simulation, paint),
        _pair(say("cost"), lambda run: money(run.totals.cost), simulation, paint),
    ]


def estimates(exercise: Exercise, simulation: Simulation, say: Voice, paint: Paint) -> list[Text]:
    """A month's bill and the time to first token, where the lesson states a volume and a prefill rate."""
    lines = []
    if daily := exercise.daily_requests:

        def monthly(run: Simulation) -> str:
            cost = run.totals.cost
            return money(cost and per_month(cost, run.totals, daily))

        name = say("monthly", conversations=f"{exercise.outline.conversations_a_day:,}")
        lines.append(_pair(name, monthly, simulation, paint).append(say("a_month"), paint.muted))
    if rate := exercise.outline.prefill_rate:
        name = say("first_token", rate=f"{rate:,}")
        lines.append(_pair(name, lambda run: seconds(first_token_seconds(run, rate)), simulation, paint))
    return lines


def status(outcome: Outcome, dragging: bool, say: Voice, paint: Paint, width: int) -> Text:
    if outcome.refusal:
        return Text("✗ " + say.join((say(outcome.refusal), say("undo_it") * (not dragging))), paint.warning)
    parts = [
        Text(
            f"{'✓' if check.passed else '✗'} {say(check.phrase)}",
            paint.states[State.READ if check.passed else State.WASTED_TAIL],
        )
        for check in outcome.checks
    ]
    if outcome.met:
        parts.insert(0, Text(f" {say('drop_it') if dragging else say.join((say('met'), say('go_on')))} ", paint.lifted))
        while len(parts) > 1 and sum(part.cell_len + 2 for part in parts) - 2 > width:
            parts.pop()
    return Text("  ").join(parts)
