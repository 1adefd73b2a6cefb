"""Prices at a request's date, from genai-prices or the user's settings."""

import math
from datetime import UTC, datetime

from msgspec import Struct

from prefixscope.caches.price_table import PERIOD, PriceTable, Tiers, price_table
from prefixscope.caches.rules import Rules

_MILLION = 1e6
_US_ONLY_FACTOR = 1.1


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
    """One model's tariff for each period since the epoch. The key None is today, at noon."""

    def __init__(self, rules: Rules, model: str, url: str, context: dict[str, str]) -> None:
        self._rules = rules
        self._unit = (_US_ONLY_FACTOR if context.get("inference_geo") == "us" else 1.0) / _MILLION
        self._table = price_table(model, url, context) if rules.hosted and not rules.price else PriceTable()

    def __missing__(self, period: float | None) -> Tariff | None:
        moment = datetime.now(UTC).replace(hour=12) if period is None else datetime.fromtimestamp(period * PERIOD, UTC)
        tariff = self[period] = self._tariff(((0, self._rules.price),) if self._rules.price else self._table.at(moment))
        return tariff

    def _tariff(self, tiers: Tiers) -> Tariff | None:
        if not tiers:
            return None
        rules, price, unit = self._rules, tiers[0][1], self._unit
        write = price.input * rules.write_factor if price.write is None else price.write
        write_long = price.input * rules.long_write_factor if price.write_long is None else price.write_long
        output = None if price.output is None else price.output * unit
        beyond = (tiers[1][0], self._tariff(tiers[1:])) if tiers[1:] else (math.inf, None)
        return Tariff(price.input * unit, price.read * unit, write * unit, write_long * unit, output, *beyond)
