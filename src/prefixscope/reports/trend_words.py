"""What the charts of a trend plot, and the words for a step in cost."""

from collections.abc import Callable

from msgspec import Struct

from prefixscope.analysis import Analysis
from prefixscope.prompts.inert import inert_line
from prefixscope.reports.cost_step import CostStep, Level
from prefixscope.reports.trends import ALERT, Series, Trend
from prefixscope.words import moment, money, percent, seconds, short


class Curve(Struct):
    title: str
    values: dict[int, float]
    """By position. One that is unknown is absent."""
    whole: str
    """The figure for the whole series."""
    write: Callable[[float], str]
    top: float
    alert: float | None = None


def curves(trend: Trend, series: Series) -> list[Curve]:
    """Hit rate; cost, or computed tokens where it is unknown; and time to first token where that is known."""
    buckets, totals, unit = series.buckets, series.totals, series.axis.unit

    def curve(title: str, values: dict[int, float], whole: str, write: Callable[[float], str]) -> Curve:
        return Curve(title, values, whole, write, max(values.values()) or 1)

    rates = {at: bucket.totals.hit_rate for at, bucket in buckets.items()}
    found = [Curve("Hit rate", rates, f"{percent(totals.hit_rate)} overall", percent, 1, ALERT)]
    if totals.cost is None:
        computed = {at: float(bucket.totals.computed) for at, bucket in buckets.items()}
        found.append(curve(f"Computed tokens per {unit}", computed, f"{short(sum(computed.values()))} in all", short))
    else:
        costs = {at: bucket.totals.priced_cost for at, bucket in buckets.items()}
        found.append(curve(f"Input cost per {unit}", costs, f"{money(totals.cost)} in all", money))
    if times := {at: bucket.first_token for at, bucket in buckets.items() if bucket.first_token is not None}:
        mean = f"{seconds(series.first_token)} on average"
        found.append(curve(f"Time to first token ({trend.timing})", times, mean, seconds))
    return found


def step_amount(step: CostStep, amount: float, signed: bool = False) -> str:
    if signed and abs(amount) < 1e-9:
        return "–"
    text = money(amount) if step.dollars else short(amount)
    return "+" * (signed and not text.startswith("-")) + text


def step_question(analysis: Analysis, step: CostStep) -> str:
    before, after = step.before.cost, step.after.cost
    request = analysis.log.requests[step.after.first]
    when = moment(request.time, "%Y-%m-%d" if step.period == "day" else "%H:%M") if request.timed else ""
    change = f"fall {percent(1 - after / before)}" if after < before else "rise"
    factor = f" ×{after / before:,.1f}" if after > before > 0 else ""
    when = f"{'on' if step.period == 'day' else 'at'} {when}" if when else f"at #{request.number}"
    return f"Why did {'the bill' if step.dollars else 'the work'} {change}{factor} {when}?"


def step_levels(step: CostStep) -> str:
    unit = f"{' tokens' * (not step.dollars)} {_per(step)}"
    return f"{step_amount(step, step.before.cost)} → {step_amount(step, step.after.cost)}{unit}"


def step_facts(step: CostStep) -> dict[str, tuple[str, str]]:
    """For each factor, what it was before and after, and the unit of that."""

    def change(write: Callable[[Level], str]) -> str:
        return " → ".join(dict.fromkeys(map(write, (step.before, step.after))))

    volume = (change(lambda level: short(level.volume)), f" requests {_per(step)}")
    return {
        "volume": ("no times", " in the log") if step.period == "request" else volume,
        "context size": (change(lambda level: short(level.context)), " tokens"),
        "misses": (change(lambda level: percent(level.hit_rate)), " hit rate"),
        "model": (change(lambda level: inert_line(level.model)[:48]), "") if step.dollars else ("no price", ""),
        "output": (change(lambda level: short(level.output)), " tokens") if step.with_output else ("not counted", ""),
    }


def _per(step: CostStep) -> str:
    return f"{'an' if step.period == 'hour' else 'a'} {step.period}"
