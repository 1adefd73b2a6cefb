"""Predictions for what a replay sends: its cost beforehand, and its cache reads beside the measured ones after."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from prefixscope.analysis import Analysis
from prefixscope.caches.call import Call
from prefixscope.caches.simulator import Totals
from prefixscope.capture.replay.outgoing import Outgoing
from prefixscope.capture.replay.sender import Outcome
from prefixscope.diagnosis.findings import total_cost
from prefixscope.diagnosis.timing import Prefill
from prefixscope.diagnosis.verdict import Verdict, agrees
from prefixscope.logs.exchange import Exchange
from prefixscope.prompts.inert import inert_line
from prefixscope.prompts.usage import Usage

Analyse: TypeAlias = Callable[[Iterable[Exchange]], Analysis]


def offsets_of(requests: Sequence[Outgoing], keep_pace: bool) -> list[float]:
    """When each request is due, in seconds from the start."""
    first = requests[0].logged.request.time
    return [outgoing.logged.request.time - first if keep_pace else 0.0 for outgoing in requests]


class Estimate:
    """What sending the requests should cost, with every reply as long as its cap. None is unknown."""

    def __init__(self, requests: Sequence[Outgoing], offsets: Sequence[float], analyse: Analyse) -> None:
        now = time.time()
        analysis = analyse(
            # Where the log has usage, its calibrated totals are a better guide than a fresh count.
            replace(out.exchange(), time=now + offset, usage=out.logged.request.usage and Usage(out.logged.total))
            for out, offset in zip(requests, offsets, strict=True)
        )
        calls = analysis.as_sent.calls
        output = total_cost(_output_cost(call, requests[call.request.record].cap) for call in calls)
        self.tokens = analysis.predicted.input
        self.cost = total_cost([analysis.predicted.cost, output])
        self.cost_without_reads = total_cost([*map(_cost_without_reads, calls), output])


def _output_cost(call: Call, tokens: int) -> float | None:
    return None if call.tariff is None or call.tariff.output is None else tokens * call.tariff.output


def _cost_without_reads(call: Call) -> float | None:
    written = call.read + call.write
    if call.tariff is None:
        return None
    return call.tariff.cost(call.total, 0, written, written if call.write_long else 0)


class Row(Struct):
    outcome: Outcome
    call: Call | None
    """The simulator's account of the request as it was sent; None if it failed."""
    predicted_ttft_ms: float | None = None

    @property
    def measured_ttft_ms(self) -> float | None:
        return self.outcome.exchange.ttft_ms if self.outcome.exchange else None

    def to_dict(self) -> dict[str, Any]:
        call, outcome = self.call, self.outcome
        usage = call.request.usage if call else None
        measured = {"read": usage and usage.read, "write": usage and usage.write, "ttft_ms": self.measured_ttft_ms}
        return {
            "number": outcome.outgoing.number,
            "attempts": outcome.attempts,
            "error": outcome.error,
            "model": call and inert_line(call.prompt.setup.model),
            "rules": call and call.route.rules.name,
            "input_tokens": call and call.total,
            "predicted": call and {"read": call.read, "write": call.write, "ttft_ms": self.predicted_ttft_ms},
            "measured": call and measured,
        }


class Measurement:
    """Analyses the answered requests with the model, address and times that they were really sent with.

    The simulator never looks at a reported read or write, so `report` gives the same figures for a saved replay.
    """

    def __init__(self, outcomes: Sequence[Outcome], analyse: Analyse) -> None:
        self.rows = [Row(outcome, None) for outcome in outcomes]
        self.answered = [row for row in self.rows if row.outcome.exchange]
        exchanges = [outcome.exchange for outcome in outcomes if outcome.exchange]
        self.analysis = analyse(exchanges) if exchanges else None
        verdicts = self.analysis.verdicts if self.analysis else []
        for verdict, ttft_ms in zip(verdicts, _forecast_ttft_ms(verdicts), strict=True):
            row = self.answered[verdict.call.request.record]
            row.call, row.predicted_ttft_ms = verdict.call, ttft_ms
        calls = [verdict.call for verdict in verdicts]
        self.as_logged = Totals().add_predicted([row.outcome.outgoing.logged for row in self.answered])
        """What `simulate` predicts for the same requests, with the log's own model, times and replies."""
        self.measured = Totals().add_reported(calls)
        # Both totals are over the same requests, or their difference would mean nothing.
        self.predicted = Totals().add_predicted([call for call in calls if call.reported_read is not None] or calls)
        self.agreeing = sum(agrees(call) is True for call in calls)
        timed = [row for row in self.answered if row.measured_ttft_ms is not None]
        self.timed = [row for row in timed if row.predicted_ttft_ms is not None] or timed
        """The requests that the mean times are over."""
        self.measured_ttft_ms = _mean([row.measured_ttft_ms for row in self.timed])
        self.predicted_ttft_ms = _mean([row.predicted_ttft_ms for row in self.timed])

    @property
    def started_warm(self) -> bool:
        """Whether the first request found a cache that an earlier run, or other traffic, had filled."""
        call = self.answered[0].call if self.answered else None
        return call is not None and agrees(call) is False

    def to_dict(self) -> dict[str, Any]:
        def side(totals: Totals, ttft_ms: float | None) -> dict[str, Any]:
            figures = totals.to_dict() if totals.requests else dict.fromkeys(totals.to_dict())
            return figures | {"requests": totals.requests, "ttft_ms": ttft_ms}

        return {
            "summary": {
                "answered": len(self.answered),
                "failed": len(self.rows) - len(self.answered),
                "input_tokens": self.predicted.input,
                "predicted": side(self.predicted, self.predicted_ttft_ms),
                "measured": side(self.measured, self.measured_ttft_ms),
                "as_logged": self.as_logged.to_dict() if self.answered else None,
                "agreement": self.agreeing / self.measured.requests if self.measured.requests else None,
            },
            "requests": [row.to_dict() for row in self.rows],
        }


def _forecast_ttft_ms(verdicts: Sequence[Verdict]) -> Iterator[float | None]:
    """From the requests before each one. A fit to the whole run would agree with its mean by construction."""
    prefill, total, count = Prefill(), 0.0, 0
    for verdict in verdicts:
        call = verdict.call
        seconds = prefill.first_token(call.total - call.read, call.route.rules)
        if seconds is None and count:  # so far, time has not grown with the tokens computed
            seconds = total / count
        yield None if seconds is None else round(seconds * 1000, 1)
        prefill.add([verdict])
        if call.request.first_token:
            total, count = total + call.request.first_token, count + 1


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 1) if known else None
