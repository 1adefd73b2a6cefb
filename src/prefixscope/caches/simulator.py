"""The one simulator: it replays requests, in order of time, through their providers' caches."""

import math
from collections.abc import Callable, Iterable
from typing import Protocol

from msgspec import Struct

from prefixscope.caches.breakpoints import BreakpointCache
from prefixscope.caches.call import Call
from prefixscope.caches.prefixes import CapacityCache, CheckpointCache, IntervalCache
from prefixscope.caches.price_table import PERIOD
from prefixscope.caches.routes import Route, Routes
from prefixscope.caches.visible import Visible
from prefixscope.prompts.blocks import Store
from prefixscope.prompts.prompt import Prompt, Tree
from prefixscope.prompts.request import Request


class Cache(Protocol):
    def serve(self, call: Call) -> None:
        """Set the call's read and write, and store what it leaves behind."""


_KINDS: dict[str, Callable[[Store], Cache]] = {
    "interval": IntervalCache,
    "checkpoint": CheckpointCache,
    "capacity": CapacityCache,
}


class Totals(Struct):
    """Figures from one source: predicted, what-if or reported."""

    requests: int = 0
    input: int = 0
    read: int = 0
    write: int | None = 0
    priced_cost: float = 0.0
    unpriced: int = 0
    """How many requests have no known price."""

    @property
    def hit_rate(self) -> float:
        return self.read / self.input if self.input else 0.0

    @property
    def computed(self) -> int:
        """The input tokens that were not read."""
        return self.input - self.read

    @property
    def cost(self) -> float | None:
        return None if self.unpriced else self.priced_cost

    def to_dict(self) -> dict[str, int | float | None]:
        return {"read": self.read, "write": self.write, "hit_rate": self.hit_rate, "cost_usd": self.cost}

    def add_predicted(self, calls: list[Call]) -> "Totals":
        costs = [call.cost for call in calls if call.cost is not None]
        self.requests += len(calls)
        self.input += sum([call.total for call in calls])
        self.read += sum([call.read for call in calls])
        self.write = (self.write or 0) + sum([call.write for call in calls])
        self.priced_cost += sum(costs)
        self.unpriced += len(calls) - len(costs)
        return self

    def add_reported(self, calls: Iterable[Call]) -> "Totals":
        """Only calls whose usage says how much was read are counted."""
        for call in calls:
            if (usage := call.request.usage) and usage.read is not None:
                if not self.requests:
                    self.write = None
                self.requests += 1
                self.input += usage.input
                self.read += usage.read
                if usage.write is not None:
                    self.write = (self.write or 0) + usage.write
                cost = call.reported_cost
                self.priced_cost += cost or 0.0
                self.unpriced += cost is None
        return self


class Simulator:
    """Holds the caches' state, so that a growing log can be replayed a few requests at a time."""

    def __init__(self, tree: Tree, routes: Routes) -> None:
        self.calls: list[Call] = []
        self.totals = Totals()
        self._store = tree.store
        self._routes = routes
        self._visible = Visible(tree)
        self._breakpoints = BreakpointCache()
        self._by_scope: dict[int, Cache] = {}
        self._by_route: dict[Route, Cache | None] = {}

    def replay(self, requests: Iterable[Request], prompts: Iterable[Prompt]) -> list[Call]:
        calls = []
        setup = None
        visible, has_thinking = self._visible.prompt, self._store.has_thinking
        for request, prompt in zip(requests, prompts, strict=True):
            if prompt.setup is not setup:
                route = self._routes[setup := prompt.setup]
                cache = self._by_route[route] if route in self._by_route else self._cache_for(route)
                reshapes = route.rules.tools_last or (has_thinking and route.strips_thinking)
                hidden, priced_at = route.lead + route.gap, math.inf
            if reshapes or prompt.opening.special:
                prompt = visible(prompt, route)
            end, history = prompt.opening.end, prompt.history
            size = hidden + (end.size if end else 0) + (history[-1].size if history else 0)
            total = round(size * request.scale) + route.closing
            if not 0 < request.time - priced_at < PERIOD:
                period = request.time // PERIOD
                usual, priced_at = route.prices[period if request.time else None], period * PERIOD
            tariff = usual.at(total) if usual and total > usual.up_to else usual
            call = Call(request, prompt, route, total, tariff)
            if cache:
                cache.serve(call)
            if tariff:
                call.cost = tariff.cost(total, call.read, call.write, call.write_long)
            calls.append(call)
        self.calls += calls
        self.totals.add_predicted(calls)
        return calls

    def _cache_for(self, route: Route) -> Cache | None:
        cache: Cache | None = None
        if route.caches and route.rules.kind == "breakpoint":
            cache = self._breakpoints
        elif route.caches and (cache := self._by_scope.get(route.scopes[2])) is None:
            cache = self._by_scope[route.scopes[2]] = _KINDS[route.rules.kind](self._store)
        self._by_route[route] = cache
        return cache
