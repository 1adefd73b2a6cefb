"""Scale a log's figures to a month at some number of requests a day."""

import re

from prefixscope.analysis import Analysis
from prefixscope.caches.simulator import Totals
from prefixscope.errors import InputError
from prefixscope.whatif.simulation import Simulation
from prefixscope.words import money, seconds

DAYS_IN_MONTH = 30
DEFAULT_DAILY_REQUESTS = 100_000


def read_volume(text: str) -> int:
    """A number of requests, as in 100,000 or 50k."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,2})?)([km]?)", re.sub(r"[,_ ]", "", text.lower()))
    if not match or (volume := round(float(match[1]) * {"": 1, "k": 1e3, "m": 1e6}[match[2]])) < 1:
        raise InputError("the daily volume is a number of requests, such as 100,000 or 50k")
    return volume


def per_month(amount: float, totals: Totals, daily_requests: int) -> float:
    """Scales an amount from the log's requests to a month of that many a day."""
    return amount / totals.requests * daily_requests * DAYS_IN_MONTH


def monthly_amount(analysis: Analysis, dollars: float | None, tokens: int, daily_requests: int, about: str = "") -> str:
    """Without its sign. Where dollars are unknown, it is prefill time or else tokens."""
    if dollars is not None:
        return money(per_month(abs(dollars), analysis.predicted, daily_requests))
    monthly = per_month(abs(tokens), analysis.predicted, daily_requests)
    time = analysis.prefill_seconds(monthly) if analysis.self_hosted else None
    return f"{about}{monthly:,.0f} tokens" if time is None else f"{seconds(time)} of prefill"


def projection(analysis: Analysis, simulation: Simulation, daily_requests: int) -> str:
    """A month's cost at that volume, or under a plan its saving."""
    if not simulation.plan:
        return monthly_amount(analysis, analysis.predicted.cost, analysis.predicted.computed, daily_requests)
    amount = monthly_amount(analysis, simulation.saving, simulation.saved_tokens, daily_requests)
    return f"{'adds' if simulation.gain < 0 else 'saves'} {amount}"
