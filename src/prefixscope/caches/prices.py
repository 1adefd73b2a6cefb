"""Prices at a request's date, from genai-prices or the user's settings."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from prefixscope.caches.rules import Price, Rules

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

PERIOD = 1_800
"""Prices change only on the half hour, so one look-up serves that many seconds."""
_MILLION = 1e6
_US_ONLY_FACTOR = 1.1
_FIELDS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")


class Tariff(Struct, frozen=True, gc=False):
    """US dollars for one token."""

    input: float
    read: float
    write: float
    write_long: float
    output: float | None
    up_to: float = math.inf
    beyond: "Tariff | None" = None
    """Applies to the whole of a request that is longer than `up_to`."""

    def at(self, total: int) -> "Tariff":
        return self.beyond.at(total) if self.beyond and total > self.up_to else self

    def cost(self, total: int, read: int, write: int, write_long: int) -> float:
        ordinary = total - read - write
        return (
            ordinary * self.input + read * self.read + (write - write_long) * self.write + write_long * self.write_long
        )


class PriceList(dict[float | None, Tariff | None]):
    """One model's tariff for each period since the epoch. The key None is now."""

    def __init__(self, rules: Rules, model: str, url: str, context: dict[str, str]) -> None:
        self._rules = rules
        self._context = context
        self._factor = _US_ONLY_FACTOR if context.get("inference_geo") == "us" else 1.0
        self._model, self._provider = _find_model(model, url) if rules.hosted and not rules.price else (None, "")
        self._tariffs: dict[str, Tariff | None] = {}

    def __missing__(self, period: float | None) -> Tariff | None:
        tariff = None
        if self._rules.price:
            tariff = self._tariff(self._rules.price)
        elif self._model:
            moment = datetime.now(UTC) if period is None else datetime.fromtimestamp(period * PERIOD, UTC)
            if self._provider == "deepseek" and (period is None or moment.weekday() >= 5):
                moment = moment.replace(hour=12)  # its peak hours are on weekdays only, which genai-prices lacks
            prices = self._model.get_prices(moment, self._context)
            if (key := repr(prices)) not in self._tariffs:
                self._tariffs[key] = self._tiers(prices)
            tariff = self._tariffs[key]
        self[period] = tariff
        return tariff

    def _tiers(self, prices: "ModelPrice") -> Tariff | None:
        rates: list[Any] = [getattr(prices, field) for field in _FIELDS]
        if rates[0] is None:
            return None
        starts = sorted({0, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))})
        tariff, up_to = None, math.inf
        for start in reversed(starts):
            ordinary, read, write, write_long, output = (_rate(rate, start) for rate in rates)
            price = Price(ordinary or 0, (ordinary or 0) if read is None else read, write, write_long, output)
            tariff, up_to = self._tariff(price, up_to, tariff), start
        return tariff

    def _tariff(self, price: Price, up_to: float = math.inf, beyond: Tariff | None = None) -> Tariff:
        rules, unit = self._rules, self._factor / _MILLION
        write = price.input * rules.write_factor if price.write is None else price.write
        write_long = price.input * rules.long_write_factor if price.write_long is None else price.write_long
        output = None if price.output is None else price.output * unit
        return Tariff(price.input * unit, price.read * unit, write * unit, write_long * unit, output, up_to, beyond)


def _rate(rate: Any, above: int) -> float | None:
    if not hasattr(rate, "tiers"):
        return None if rate is None else float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= above), rate.base))


def _find_model(model: str, url: str) -> tuple["ModelInfo | None", str]:
    """By the host that served it, or else by name, as behind a gateway."""
    from genai_prices.data_snapshot import get_snapshot

    for name, api_url in ((model, url), (model, None), (model.rpartition("/")[2], None)):
        with suppress(LookupError):
            provider, info = get_snapshot().find_provider_model(name, None, None, api_url or None)
            return info, provider.id
    return None, ""
