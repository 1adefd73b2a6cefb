"""One model's prices over time, from genai-prices. Importing that takes half a second, so answers are kept on disk."""

import hashlib
import importlib.util
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from prefixscope.caches.rules import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

PERIOD = 1_800
"""Prices change only on the half hour."""
_PERIODS = 86_400 // PERIOD
_FIELDS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")

Tiers = tuple[tuple[int, Price], ...]
"""Each price with the input size above which it applies. Empty where the price is unknown."""


class Era(Struct, frozen=True):
    start: date
    by_period: tuple[Tiers, ...]
    """For each half hour of a day in UTC, or one for the whole day."""


class PriceTable(Struct, frozen=True):
    provider: str = ""
    eras: tuple[Era, ...] = ()

    def at(self, moment: datetime) -> Tiers:
        era = next((era for era in reversed(self.eras) if era.start <= moment.date()), None)
        if era is None:
            return ()
        if self.provider == "deepseek" and moment.weekday() >= 5:  # it has no peak hours at weekends
            moment = moment.replace(hour=12)
        return era.by_period[(moment.hour * 3_600 + moment.minute * 60) // PERIOD % len(era.by_period)]


def price_table(model: str, url: str, context: dict[str, str]) -> PriceTable:
    path = _kept_at(model, url, context)
    with suppress(OSError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=PriceTable)
    table = _look_up(model, url, context)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.encode(table))
    return table


def _kept_at(*question: object) -> Path:
    """Named by a digest of the question and the installed price data, so it tells nothing and is never stale."""
    from platformdirs import user_cache_path

    spec = importlib.util.find_spec("genai_prices")
    files = [Path(__file__), Path(spec.origin or "").with_name("data.py")] if spec else []
    versions = [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, files)]
    digest = hashlib.sha256(ascii((question, versions)).encode()).hexdigest()
    return user_cache_path("prefixscope", appauthor=False) / "prices" / f"{digest[:32]}.json"


def _look_up(model: str, url: str, context: dict[str, str]) -> PriceTable:
    """By the host that served it, or else by name, as behind a gateway."""
    from genai_prices.data_snapshot import get_snapshot

    guesses: list[tuple[str, str | None, str | None]] = [(model, None, url or None)]
    if re.match(r"(?:[a-z]+\.){1,2}[a-z]", model):  # Bedrock's names start with a region or a maker
        guesses.append((model, "aws", None))
    for name, provider_id, api_url in (*guesses, (model, None, None), (model.rpartition("/")[2], None, None)):
        with suppress(LookupError):
            provider, info = get_snapshot().find_provider_model(name, None, provider_id, api_url)
            return PriceTable(provider.id, _eras(info, context))
    return PriceTable()


def _eras(info: "ModelInfo", context: dict[str, str]) -> tuple[Era, ...]:
    conditional = [*(info.prices if isinstance(info.prices, list) else ()), *(info.price_variants or ())]
    constraints = [entry.constraint for entry in conditional if entry.constraint]
    starts = {date(1970, 1, 1), *(getattr(constraint, "start_date", date(1970, 1, 1)) for constraint in constraints)}
    periods = _PERIODS if any(hasattr(constraint, "start_time") for constraint in constraints) else 1
    times = [time(*divmod(period * PERIOD // 60, 60), tzinfo=UTC) for period in range(periods)]
    return tuple(
        Era(day, tuple(_tiers(info.get_prices(datetime.combine(day, at), context)) for at in times))
        for day in sorted(starts)
    )


def _tiers(prices: "ModelPrice") -> Tiers:
    rates: list[Any] = [getattr(prices, field) for field in _FIELDS]
    tiers = []
    for start in sorted({0, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))}):
        ordinary, read, write, write_long, output = (_rate(rate, start) for rate in rates)
        if ordinary is not None:
            tiers.append((start, Price(ordinary, ordinary if read is None else read, write, write_long, output)))
    return tuple(tiers)


def _rate(rate: Any, above: int) -> float | None:
    if not hasattr(rate, "tiers"):
        return None if rate is None else float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= above), rate.base))
