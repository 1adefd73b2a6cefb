"""Hit rate, cost and time to first token over time, with the cause of each drop."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal, TypeAlias

from msgspec import Struct

from prefixscope.analysis import Analysis
from prefixscope.caches.call import Call
from prefixscope.caches.simulator import Totals
from prefixscope.diagnosis.causes import Blame, Cause
from prefixscope.diagnosis.verdict import Verdict
from prefixscope.prompts.inert import inert_line
from prefixscope.reports.cost_step import CostStep, find_step
from prefixscope.whatif.edit import Progress, carry_on
from prefixscope.whatif.simulation import Simulation
from prefixscope.words import moment

ALERT = 0.7
"""A hit rate under this is a drop."""
ALL = "all traffic"
Grouping: TypeAlias = Literal["service", "model", "session"]
Source: TypeAlias = Literal["reported", "predicted", "what-if"]

_MINUTE, _HOUR, _DAY = 60, 3_600, 86_400
_TIME_WIDTHS = (
    *(unit * count for unit in (1, _MINUTE) for count in (1, 2, 5, 10, 15, 20, 30)),
    *(_HOUR * count for count in (1, 2, 3, 4, 6, 12)),
)
_MOSTLY = 0.9
_FURTHER_FALL = 0.25


class Bucket(Struct):
    totals: Totals
    first_token: float | None
    """The mean, in seconds."""
    costliest: int
    """The index of the request that had the most tokens computed."""


class Drop(Struct):
    """A run of buckets under the alert line."""

    first: int
    last: int
    totals: Totals
    blame: Blame | None
    """The main cause, as it shows in the request `index`. None where the input was simply new."""
    index: int

    @property
    def cause(self) -> str:
        """Safe to show."""
        if self.blame is None:
            return "new content"
        return self.blame.name

    @property
    def expected(self) -> bool:
        return self.blame is None or self.blame.expected or self.blame.cause is Cause.COLD_START


class Axis(Struct):
    """`count` buckets of `width` seconds, or of `width` requests where the log has no times."""

    timed: bool
    start: float
    width: int
    count: int

    def position(self, call: Call) -> int:
        return int(((call.request.time if self.timed else call.request.index) - self.start) // self.width)

    def label(self, position: int) -> str:
        """Where a bucket starts, in UTC."""
        start = self.start + position * self.width
        if not self.timed:
            return f"#{int(start) + 1:,}"
        if self.width >= _DAY:
            return moment(start, "%Y-%m-%d")
        day = "%b %d " * (self.count * self.width > _DAY)
        return moment(start, day + ("%H:%M:%S" if self.width < _MINUTE else "%H:%M"))

    def ticks(self, least: float) -> range:
        """Round positions that are at least that many buckets apart."""
        step = next(width for width in _widths(self.timed) if width >= least * self.width and not width % self.width)
        return range(int(-self.start % step // self.width), self.count, step // self.width)

    @property
    def unit(self) -> str:
        """The width in words."""
        if not self.timed:
            return "request" if self.width == 1 else f"{self.width:,} requests"
        size, name = next(u for u in ((_DAY, "d"), (_HOUR, "h"), (_MINUTE, "min"), (1, "s")) if self.width >= u[0])
        return f"{self.width // size} {name}"


class Series(Struct):
    name: str
    """Safe to show."""
    axis: Axis
    """The trend's, except that a session has its own: it is often a small part of the log."""
    buckets: dict[int, Bucket]
    """By position on the axis, in order. A position without requests is absent."""
    totals: Totals
    first_token: float | None
    drops: list[Drop]

    @property
    def worst_drop(self) -> Drop:
        return max(self.drops, key=lambda drop: (not drop.expected, drop.totals.computed))


class Trend(Struct):
    source: Source
    timing: Literal["reported", "estimated"] | None
    """Where the times to first token come from."""
    axis: Axis
    series: list[Series]
    """The one with the most computed tokens first."""
    left_out: int
    """Requests that a reported trend leaves out, since they have no usage."""


def trend(
    analysis: Analysis,
    simulation: Simulation | None = None,
    by: Grouping | None = None,
    buckets: int = 60,
    *,
    predicted: bool = False,
    progress: Progress = carry_on,
) -> Trend:
    """At most `buckets` buckets. The figures are reported ones if nearly all requests have them, unless `predicted`.

    `progress` is called often, and may raise to cancel.
    """
    simulation = simulation or analysis.as_sent
    source: Source = "what-if" if simulation.plan else "predicted" if predicted else source_of(analysis)
    everything = simulation.calls[: len(analysis.verdicts)]  # a followed log may grow meanwhile
    calls = _counted(everything, source)
    axis = _axis(everything, buckets, timed=0 < everything[0].request.time < everything[-1].request.time)
    measured = source != "what-if" and any(call.request.first_token is not None for call in calls)
    group_of = _grouping(analysis, by)
    groups: dict[str, list[Call]] = defaultdict(list)
    for call in calls:
        groups[group_of(call)].append(call)

    def read_of(call: Call) -> int:
        return (call.reported_read or 0) if source == "reported" else call.read

    def first_token(call: Call) -> float | None:
        if measured:
            return call.request.first_token
        return analysis.prefill.first_token(max(0, call.total - read_of(call)), call.route.rules)

    def bucket(members: list[Call]) -> Bucket:
        times = [time for time in map(first_token, members) if time is not None]
        mean = sum(times) / len(times) if times else None
        costliest = max(members, key=lambda call: call.total - read_of(call))
        return Bucket(_totals(members, source), mean, costliest.request.index)

    def verdict(call: Call) -> Verdict:
        progress()
        with analysis.log.store.lock:
            return simulation.verdict(call.request.index)

    def drop(run: list[int], group: dict[int, list[Call]]) -> Drop:
        members = [call for position in run for call in group[position]]
        whole = bucket(members)
        blame, index = _main_cause(map(verdict, members), whole.totals) or (None, whole.costliest)
        return Drop(run[0], run[-1], whole.totals, blame, index)

    series = []
    for name, own in groups.items():
        own_axis = _axis(own, buckets, axis.timed) if by == "session" else axis
        group: dict[int, list[Call]] = defaultdict(list)
        for call in own:
            group[own_axis.position(call)].append(call)
        filled = {position: bucket(members) for position, members in group.items()}
        whole = bucket(own)
        drops: list[Drop] = []
        for runs in _low(filled):
            # A steep further fall is a drop of its own only if it has a cause of its own.
            for _, same in groupby((drop(run, group) for run in runs), attrgetter("cause")):
                first, *rest = same
                span = [at for run in runs for at in run if rest and first.first <= at <= rest[-1].last]
                drops.append(drop(span, group) if rest else first)
        series.append(Series(inert_line(name), own_axis, filled, whole.totals, whole.first_token, drops))
    series.sort(key=lambda one: one.totals.read - one.totals.input)
    known = any(filled.first_token is not None for one in series for filled in one.buckets.values())
    timing: Literal["reported", "estimated"] | None = "reported" if measured else "estimated" if known else None
    return Trend(source, timing, axis, series, len(everything) - len(calls))


def source_of(analysis: Analysis) -> Source:
    """Failed calls have no usage, and a few of them should not hide what the provider said of the rest."""
    return "reported" if analysis.reported.requests >= _MOSTLY * len(analysis.verdicts) else "predicted"


def largest_step(analysis: Analysis) -> CostStep | None:
    """The largest lasting change in what the log costs, or None if it has none."""
    source = source_of(analysis)
    return find_step(_counted(analysis.as_sent.calls, source), reported=source == "reported")


def _counted(calls: list[Call], source: Source) -> list[Call]:
    return [call for call in calls if source != "reported" or call.reported_read is not None]


def _totals(calls: list[Call], source: Source) -> Totals:
    return Totals().add_reported(calls) if source == "reported" else Totals().add_predicted(calls)


def _grouping(analysis: Analysis, by: Grouping | None) -> Callable[[Call], str]:
    groupings: dict[Grouping | None, Callable[[Call], str]] = {
        None: lambda call: ALL,
        "service": lambda call: call.request.service or "no service",
        "model": lambda call: call.prompt.setup.model or "no model",
        "session": lambda call: analysis.session_of(call.request.index),
    }
    return groupings[by]


def _axis(calls: Sequence[Call], buckets: int, timed: bool) -> Axis:
    first, last = (call.request.time if timed else call.request.index for call in (calls[0], calls[-1]))
    # Buckets with hardly a request in each show only noise, unless the log is so short that each request counts.
    least = (last - first) / max(1, len(calls) - 1) * (2 if len(calls) > 30 else 1)

    def count(width: int) -> int:
        return int(last // width - first // width) + 1

    width = next(width for width in _widths(timed) if width >= least and count(width) <= max(2, buckets))
    return Axis(timed, first // width * width, width, count(width))


def _widths(timed: bool) -> Iterator[int]:
    yield from _TIME_WIDTHS if timed else ()
    unit = _DAY if timed else 1
    while True:
        yield from (unit, 2 * unit, 5 * unit)
        unit *= 10


def _low(buckets: dict[int, Bucket]) -> Iterator[list[list[int]]]:
    """Each stretch of positions under the line, cut wherever the rate falls steeply further."""
    for is_low, stretch in groupby(buckets, lambda at: buckets[at].totals.read < ALERT * buckets[at].totals.input):
        runs: list[list[int]] = []
        read = total = 0
        for position in stretch if is_low else ():
            totals = buckets[position].totals
            if not runs or totals.hit_rate < read / total - _FURTHER_FALL:
                runs.append([])
                read = total = 0
            runs[-1].append(position)
            read, total = read + totals.read, total + totals.input
        yield runs


def _main_cause(verdicts: Iterable[Verdict], totals: Totals) -> tuple[Blame, int] | None:
    """The cause that lost the most tokens, in the request where it lost the most."""
    lost: Counter[tuple[Cause, str | None]] = Counter()
    worst: dict[tuple[Cause, str | None], tuple[int, Blame, int]] = {}
    for verdict in verdicts:
        for blame in verdict.blames:
            tokens = blame.tokens if verdict.is_break else verdict.call.total
            lost[key := (blame.cause, blame.section)] += tokens
            if key not in worst or tokens > worst[key][0]:
                worst[key] = (tokens, blame, verdict.call.request.index)
    # Causes must account for a fair part of the way up to the line.
    if lost.total() <= (ALERT * totals.input - totals.read) / 4:
        return None
    return worst[lost.most_common(1)[0][0]][1:]
