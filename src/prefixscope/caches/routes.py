"""A route is all that follows from a request's setup: its rules, which cache it reaches, and its prices."""

import math
import re
from collections.abc import Hashable
from itertools import count
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from prefixscope.caches.prices import PriceList
from prefixscope.caches.rules import Rulebook, Rules
from prefixscope.prompts.prompt import Setup
from prefixscope.prompts.tokens import Tokenizer

ENGINE = "engine"
"""The parameter that names the self-hosted engine that a response came from."""
_PRICE_PARAMETERS = ("service_tier", "speed", "inference_geo")
_CLAUDE_ALIAS = re.compile(r"(claude.*?)(?:-0|-latest|[-@]20\d{6}(?:-v\d:\d)?)$")


class Route(Struct, eq=False):
    rules: Rules
    parameters: dict[str, str]
    server: tuple[str, str]
    """The model and the host. Each pair has a cache of its own."""
    scopes: tuple[int, int, int]
    """Entries in the tools, the system text and the messages are shared only within an equal scope."""
    lifetime: float
    lead: int
    """Tokens that the provider puts before the prompt."""
    gap: int
    """Tokens that it puts before the first message."""
    closing: int
    """Tokens that it puts after the last."""
    own_tokens: bool
    """Text is counted with the model's own tokenizer."""
    exact: bool
    """And no tools are sent, whose rendering no provider publishes."""
    caches: bool
    drops_billing: bool
    strips_thinking: bool
    implicit_markers: bool
    prices: PriceList

    def marker_lifetime(self, asked: int) -> float:
        long = self.rules.long_lifetime
        return long if long and asked >= long else self.lifetime


class Routes(dict[Setup, Route]):
    """`forced` names the rule set for every model. `model` sends every request to that one instead of its own."""

    def __init__(
        self,
        rulebook: Rulebook,
        tokenizer: Tokenizer,
        forced: str | None = None,
        model: str = "",
        hypothetical: bool = False,
    ) -> None:
        if forced:
            rulebook.check_name(forced)
        self.rulebook = rulebook
        self.forced = forced
        self.hypothetical = hypothetical
        """All figures are predictions, since the reported usage says nothing of these routes."""
        self._model = model
        self._tokenizer = tokenizer
        self._scopes: dict[Hashable, int] = {}
        self._numbers = count()
        self._prices: dict[Hashable, PriceList] = {}

    def __missing__(self, sent: Setup) -> Route:
        setup = replace(sent, model=self._model, url="") if self._model else sent
        parameters = dict(setup.parameters)
        host = host_of(setup.url)
        rules = self.rulebook.rules(setup.model, host, self.forced or parameters.get(ENGINE))
        server = (_CLAUDE_ALIAS.sub(r"\1", setup.model.lower()), host)
        scope: tuple[object, ...] = (rules, server, parameters.get(rules.key_parameter))
        scopes = []
        for level in ("tools", "system", "messages"):
            scope += tuple(parameters.get(name) for name, lost in rules.invalidates.items() if lost == level)
            scopes.append(self._scopes.setdefault(scope, next(self._numbers)))

        forced_call = bool(re.search("any|required|name", parameters.get("tool_choice", "")))
        preamble, forced_preamble = rules.tool_preamble if setup.has_tools else (0, 0)
        gap = min(preamble, rules.preamble_after_system)
        lead = preamble - gap
        if forced_call:  # a change of tool_choice keeps the tools and system cached, so its text comes after them
            gap = max(0, forced_preamble - lead)
        closing = rules.closing
        if template := self._tokenizer.template_overhead(setup.has_system):
            lead, closing = template
        if not setup.framed:
            lead = closing = 0

        context = {name: parameters[name] for name in _PRICE_PARAMETERS if name in parameters}
        if (prices := self._prices.get(key := (rules, server, *context.items()))) is None:
            prices = self._prices[key] = PriceList(rules, setup.model, setup.url, context)
        route = self[sent] = Route(
            rules=rules,
            parameters=parameters,
            server=server,
            scopes=(scopes[0], scopes[1], scopes[2]),
            lifetime=rules.retention.get(parameters.get("retention", ""), rules.lifetime) or math.inf,
            lead=lead,
            gap=gap,
            closing=closing,
            own_tokens=rules.exact_tokens or self._tokenizer.exact,
            exact=self._tokenizer.exact or (rules.exact_tokens and not setup.has_tools),
            caches=rules.caches and "cache_prompt" not in parameters,
            drops_billing=rules.billing_dropped_by is not None and bool(re.search(rules.billing_dropped_by, host)),
            strips_thinking=_strips_thinking(rules, setup, parameters),
            implicit_markers=rules.implicit_markers and parameters.get("cache_mode") != "explicit",
            prices=prices,
        )
        return route


def host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _strips_thinking(rules: Rules, setup: Setup, parameters: dict[str, str]) -> bool:
    if context := parameters.get("reasoning_context"):
        return context == "current_turn"
    return rules.thinking == "current_turn" or (rules.thinking == "with_tools" and not setup.has_tools)
