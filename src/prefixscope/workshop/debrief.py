"""The arithmetic of a debrief: tokens lost × requests × (miss price − hit price), and how it meets the bill."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from prefixscope.diagnosis.findings import total_cost
from prefixscope.diagnosis.verdict import Verdict
from prefixscope.prompts.inert import inert_line
from prefixscope.whatif.simulation import Simulation
from prefixscope.words import UNKNOWN
from prefixscope.workshop.measures import losses, lost_tokens
from prefixscope.workshop.phrases import Phrase

_MILLION = 1e6
_TOO_SMALL_TO_SHOW = 5e-5


@dataclass(frozen=True)
class Prices:
    """Dollars for a million tokens."""

    ordinary: float
    miss: float
    """What the lost tokens were billed, write surcharge included."""
    hit: float


@dataclass(frozen=True)
class Term:
    """One model's part of the loss."""

    model: str
    tokens: float
    """The mean over its requests."""
    requests: int
    prices: Prices | None

    @property
    def cost(self) -> float | None:
        if self.prices is None:
            return None
        return self.tokens * self.requests * (self.prices.miss - self.prices.hit) / _MILLION

    def phrase(self) -> Phrase:
        counts = {"tokens": f"{self.tokens:,.0f}", "requests": f"{self.requests:,}"}
        if self.prices is None:
            return Phrase("term_unpriced", **counts)
        return Phrase(
            "term", **counts, miss=_price(self.prices.miss), hit=_price(self.prices.hit), cost=exact_money(self.cost)
        )


def terms(simulation: Simulation) -> list[Term]:
    by_model: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in losses(simulation):
        by_model[inert_line(verdict.call.prompt.setup.model)].append(verdict)
    return [_term(model, verdicts) for model, verdicts in by_model.items()]


def _term(model: str, verdicts: list[Verdict]) -> Term:
    tokens = sum(verdict.wasted_tokens for verdict in verdicts)
    extra, prices = total_cost(verdict.wasted_cost for verdict in verdicts), None
    if extra is not None:
        # Means, since a price can depend on the date and on the request's length.
        tariffs = [(v.call.tariff, v.wasted_tokens * _MILLION / tokens) for v in verdicts if v.call.tariff]
        hit = sum(tariff.read * weight for tariff, weight in tariffs)
        ordinary = sum(tariff.input * weight for tariff, weight in tariffs)
        prices = Prices(ordinary, hit + extra * _MILLION / tokens, hit)
    return Term(model, tokens / len(verdicts), len(verdicts), prices)


def unexplained_saving(simulation: Simulation) -> float | None:
    """The plan's saving, less the loss that it removed."""
    before, after = (total_cost(term.cost for term in terms(run)) for run in (simulation.as_sent, simulation))
    saving = simulation.saving
    return None if saving is None or before is None or after is None else saving - (before - after)


def remarks(simulation: Simulation) -> Iterator[Phrase]:
    """Why the miss price is not the list price, and why the saving is not exactly the loss."""
    sent = terms(simulation.as_sent)
    if sent:
        yield Phrase("mean")
    for prices in [term.prices for term in sent if term.prices][:1]:
        if prices.miss > prices.ordinary * 1.001:
            yield Phrase("surcharge", miss=_price(prices.miss), ordinary=_price(prices.ordinary))
    if (rest := unexplained_saving(simulation)) and abs(rest) >= _TOO_SMALL_TO_SHOW:
        yield Phrase("saves_more" if rest > 0 else "saves_less", amount=exact_money(abs(rest)))
        yield from _side_effects(simulation)


def _side_effects(simulation: Simulation) -> Iterator[Phrase]:
    sent = simulation.as_sent
    pairs = list(zip(sent.calls, simulation.calls, strict=True))
    if any(old.prompt.setup.model != new.prompt.setup.model for old, new in pairs):
        yield Phrase("because_model")
    if any(new.write_long for _, new in pairs) and not any(old.write_long for old, _ in pairs):
        yield Phrase("because_lifetime")
    elif any(old.total - old.read - old.write != new.total - new.read - new.write for old, new in pairs if old.write):
        yield Phrase("because_markers")
    if added := simulation.totals.input - sent.totals.input:
        yield Phrase("because_more" if added > 0 else "because_fewer", tokens=f"{abs(added):,}")
    before, after = (run.totals.computed - lost_tokens(run) for run in (sent, simulation))
    if (more_new := after - before - max(added, 0)) > 0:
        yield Phrase("because_still_computed", tokens=f"{more_new:,}")
    elif (less_new := before - after + min(added, 0)) > 0:
        yield Phrase("because_also_read", tokens=f"{less_new:,}")


def exact_money(dollars: float | None) -> str:
    """Amounts rounded to the cent would not add up."""
    return UNKNOWN if dollars is None else f"{'-' * (dollars <= -_TOO_SMALL_TO_SHOW)}${abs(dollars):,.4f}"


def _price(dollars: float) -> str:
    digits = 2 if abs(dollars - round(dollars, 2)) < 5e-4 else 3
    return f"${dollars:,.{digits}f}"
