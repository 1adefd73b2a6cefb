"""Why did the bill change? Find the largest lasting step in cost, and split it among its factors."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from heapq import nlargest
from itertools import accumulate, combinations, pairwise
from statistics import fmean, linear_regression, median
from typing import NamedTuple

from msgspec import Struct

from prefixscope.caches.call import Call
from prefixscope.caches.prices import Tariff

FACTORS = ("volume", "context size", "misses", "model", "output")
_HOUR, _DAY = 3_600, 86_400
_MOST_SLICES = 48
_MOST_PAUSES = 12
_SHORTEST_LEVEL = 3
_LEAST_RATIO = 1.25
_LEAST_SIGNIFICANCE = 5.0
_FALL_WEIGHT = 0.6
"""An incident is a rise and then a like fall, and the rise is the one to explain."""
_COMPUTED = Tariff(1, 0, 1, 1, None)


class Level(Struct):
    """The traffic on one side of a step."""

    first: int
    last: int
    """Indexes of requests."""
    volume: float
    """Requests in each period."""
    context: float
    """Input tokens in each request."""
    mix: tuple[float, ...]
    """The shares of input that were ordinary, read, written, and written for the longer lifetime."""
    prices: tuple[float, ...]
    """For a token of each of those, and of output."""
    output: float
    """Output tokens in each request."""
    model: str
    """The one that cost the most. This is log text."""

    @property
    def hit_rate(self) -> float:
        return self.mix[1]

    @property
    def cost(self) -> float:
        """In each period."""
        return _blend(self, self, ())


class CostStep(Struct):
    before: Level
    after: Level
    parts: dict[str, float]
    """For each of FACTORS. They add up to `after.cost - before.cost`."""
    period: str
    """What a cost is for: an hour, a day, or in a log without times a request."""
    reported: bool
    dollars: bool
    """False where a price is unknown or there is none. Costs are then computed tokens."""
    with_output: bool


class _Bill(NamedTuple):
    call: Call
    tokens: tuple[int, ...]
    prices: tuple[float, ...]
    cost: float


def find_step(calls: Sequence[Call], reported: bool) -> CostStep | None:
    if len(calls) < 2 * _SHORTEST_LEVEL:
        return None
    dollars = all(call.tariff for call in calls)
    with_output = dollars and all(call.output_cost is not None for call in calls)
    bills = [_bill(call, reported, dollars, with_output) for call in calls]
    timed = 0 < calls[0].request.time < calls[-1].request.time
    # Given enough days, slices of whole days keep the daily rhythm from looking like steps.
    daily = timed and len({(call.request.time - calls[0].request.time) // _DAY for call in calls}) >= 7
    starts = _running_time(calls, daily) if timed else [float(at) for at in range(len(calls) + 1)]
    spent = [0.0, *accumulate(bill.cost for bill in bills)]

    width = starts[-1] / min(_MOST_SLICES, max(2 * _SHORTEST_LEVEL, len(calls) // 2))
    if daily:
        width = math.ceil(width / _DAY) * _DAY
    edges = [bisect_left(starts, (at - 1e-9) * width) for at in range(int(starts[-1] / width + 1e-9) + 1)]
    found = _largest([_spent_by(starts, spent, (at + 1) * width) - _spent_by(starts, spent, at * width)
                      for at in range(len(edges) - 1)])  # fmt: skip
    if found is None:
        return None

    def cut(low: int, near: int, high: int) -> int:
        """The request, within a slice of the edge `near`, that best parts those from `low` to `high`."""
        if not low < edges[near] < high:
            return edges[near]
        # Within a day the volume swings, so there only the cost of a request can place a step.
        clock: Sequence[float] = range(len(starts)) if daily else starts

        def sides(at: int) -> list[tuple[float, float]]:
            return [(spent[b] - spent[a], clock[b] - clock[a]) for a, b in ((low, at), (at, high))]

        if daily and not _differ(*(cost / length for cost, length in sides(edges[near]))):
            return edges[near]
        places = (at for at in range(edges[near - 1], edges[near + 1] + 1) if starts[low] < starts[at] < starts[high])
        return max(places, key=lambda at: sum(cost**2 / length for cost, length in sides(at)), default=edges[near])

    bounds, at = found
    low, high = edges[bounds[at - 1]], edges[bounds[at + 1]]
    middle = cut(low, bounds[at], high)
    low = cut(edges[bounds[at - 2]], bounds[at - 1], middle) if at > 1 else 0
    high = cut(middle, bounds[at + 1], edges[bounds[at + 2]]) if at + 2 < len(bounds) else len(calls)
    if not starts[low] < starts[middle] < starts[high]:
        return None
    period, length = ("day", _DAY) if daily else ("hour", _HOUR) if timed else ("request", 1)
    before, after = (_level(bills[a:b], (starts[b] - starts[a]) / length) for a, b in ((low, middle), (middle, high)))
    if not _differ(before.cost, after.cost):
        return None
    return CostStep(before, after, split(before, after), period, reported, dollars, with_output)


def _differ(first: float, second: float) -> bool:
    return max(first, second) > _LEAST_RATIO * min(first, second)


def split(before: Level, after: Level) -> dict[str, float]:
    """Each factor's effect, averaged over all orders in which the factors could have changed (its Shapley value)."""
    parts = {}
    for factor in FACTORS:
        others = [other for other in FACTORS if other != factor]
        parts[factor] = fmean(
            fmean(_blend(before, after, (*done, factor)) - _blend(before, after, done) for done in sets)
            for sets in (combinations(others, size) for size in range(len(FACTORS)))
        )
    return parts


def _blend(before: Level, after: Level, changed: Sequence[str]) -> float:
    """The cost with only these factors changed."""
    volume, context, misses, model, output = (after if factor in changed else before for factor in FACTORS)
    token = sum(share * price for share, price in zip(misses.mix, model.prices, strict=False))
    return volume.volume * (context.context * token + output.output * model.prices[-1])


def _bill(call: Call, reported: bool, dollars: bool, with_output: bool) -> _Bill:
    usage = call.request.usage
    total, read, write, long = call.total, call.read, call.write, call.write_long
    if reported and usage:
        total, read, write, long = usage.input, usage.read or 0, usage.write or 0, call.reported_long_write
    output = (usage.output or 0) if usage and with_output else 0
    tariff = call.tariff if dollars and call.tariff else _COMPUTED
    tokens = (total - read - write, read, write - long, long, output)
    prices = (tariff.input, tariff.read, tariff.write, tariff.write_long, tariff.output or 0.0)
    return _Bill(call, tokens, prices, tariff.cost(total, read, write, long) + output * prices[-1])


def _level(bills: Sequence[_Bill], periods: float) -> Level:
    tokens = [sum(column) for column in zip(*(bill.tokens for bill in bills), strict=True)]
    prices = tuple(
        sum(bill.tokens[kind] * bill.prices[kind] for bill in bills) / count
        if count
        else fmean(bill.prices[kind] for bill in bills)
        for kind, count in enumerate(tokens)
    )
    by_model: dict[str, float] = {}
    for bill in bills:
        by_model[bill.call.prompt.setup.model] = by_model.get(bill.call.prompt.setup.model, 0.0) + bill.cost
    *inputs, output = tokens
    return Level(
        first=bills[0].call.request.index,
        last=bills[-1].call.request.index,
        volume=len(bills) / periods,
        context=sum(inputs) / len(bills),
        mix=tuple(count / (sum(inputs) or 1) for count in inputs),
        prices=prices,
        output=output / len(bills),
        model=max(by_model, key=by_model.__getitem__),
    )


def _running_time(calls: Sequence[Call], daily: bool) -> list[float]:
    """When each request starts and the last one ends, without the pauses between recordings."""
    gaps = [later.request.time - earlier.request.time for earlier, later in pairwise(calls)]
    longest, total = nlargest(_MOST_PAUSES + 1, gaps), sum(gaps)
    # A pause stands alone and is far longer than the other gaps. Nights and weekends belong to a daily cost.
    least = max(total / 20, 4 * _DAY * daily, *map(min, pairwise(gaps)))
    limit = min((gap for gap, next_gap in pairwise(longest) if gap > max(least, 10 * next_gap)), default=math.inf)
    kept = [gap for gap in gaps if gap < limit]
    usual = fmean(kept[-8:]) or total / len(gaps)
    if daily:
        starts = [0.0, *accumulate(gap if gap < limit else gap % _DAY + _DAY for gap in gaps)]
        rest = _DAY - starts[-1] % _DAY
        return [*starts, starts[-1] + (rest if rest <= 1.1 * max(kept) else usual)]
    return [0.0, *accumulate([*(gap if gap < limit else usual for gap in gaps), usual])]


def _spent_by(starts: list[float], spent: list[float], time: float) -> float:
    """A request's cost is spread up to the next one, so that steady traffic fills all slices alike."""
    at = min(max(1, bisect_left(starts, time)), len(starts) - 1)
    share = (time - starts[at - 1]) / (starts[at] - starts[at - 1] or 1)
    return spent[at - 1] + (spent[at] - spent[at - 1]) * min(1.0, share)


def _largest(costs: list[float]) -> tuple[list[int], int] | None:
    """The bounds of the levels, and which of them is the largest real step."""
    if len(costs) < 2 * _SHORTEST_LEVEL:
        return None
    bounds = _levels(costs)
    steps = []
    for at in range(1, len(bounds) - 1):
        before, after = costs[bounds[at - 1] : bounds[at]], costs[bounds[at] : bounds[at + 1]]
        both = before + after
        change, scatter = fmean(after) - fmean(before), _scatter(before) + _scatter(after)
        error = math.sqrt(scatter / (len(both) - 2) * (1 / len(before) + 1 / len(after)))
        slope, start = linear_regression(range(len(both)), both)
        is_ramp = sum((cost - start - slope * x) ** 2 for x, cost in enumerate(both)) <= scatter
        if _differ(fmean(before), fmean(after)) and abs(change) > _LEAST_SIGNIFICANCE * error and not is_ramp:
            steps.append((max(change, -change * _FALL_WEIGHT), at))
    return (bounds, max(steps)[1]) if steps else None


def _levels(costs: list[float]) -> list[int]:
    """The flat stretches that fit best, where each further one must earn a penalty."""
    noise = median(abs(later - earlier) for earlier, later in pairwise(costs))
    penalty = max(4 * math.log(len(costs)) * noise**2, _scatter(costs) / 12)
    best: dict[int, tuple[float, list[int]]] = {0: (0.0, [0])}
    for end in range(_SHORTEST_LEVEL, len(costs) + 1):
        best[end] = min(
            (misfit + _scatter(costs[start:end]) + penalty, [*bounds, end])
            for start, (misfit, bounds) in best.items()
            if end - start >= _SHORTEST_LEVEL
        )
    return best[len(costs)][1]


def _scatter(costs: list[float]) -> float:
    mean = fmean(costs)
    return sum((cost - mean) ** 2 for cost in costs)
