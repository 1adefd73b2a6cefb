"""Play a scenario: run its sessions side by side on one clock, and build each request."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import cycle, islice
from typing import Any

from msgspec.structs import replace

from prefixscope.dialects.wire import Body, to_body
from prefixscope.errors import InputError
from prefixscope.logs.exchange import Exchange
from prefixscope.logs.scenario import limits
from prefixscope.logs.scenario.bodies import Request, Spoken, ToolCall, anthropic_request, openai_request
from prefixscope.logs.scenario.history import History
from prefixscope.logs.scenario.schema import Duration, Prompt, Scenario, Turn, Variable
from prefixscope.logs.scenario.templates import Template
from prefixscope.logs.scenario.variables import Moment, draw, value_of
from prefixscope.prompts.tool_order import order_tools

_ANTHROPIC_URL = "https://api.anthropic.com/v1/messages"
_OPENAI_URL = "https://api.openai.com/v1/chat/completions"
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|o\d")


def play(scenario: Scenario) -> Iterator[Exchange]:
    return _Player(scenario).exchanges()


@dataclass
class _Session:
    number: int
    name: str
    start: datetime
    now: datetime


class _Player:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._traffic = scenario.traffic
        self._requests = 0
        self._totals: Counter[str] = Counter()

    def exchanges(self) -> Iterator[Exchange]:
        """A session pauses before each request, so that requests are numbered in order of time."""
        waiting = []
        start = self._traffic.start
        for number, (conversation, turns) in enumerate(self._plan(), 1):
            session = _Session(number, f"{conversation}-{number}", start, start)
            steps = self._converse(session, session.name, conversation, turns, History())
            next(steps)
            waiting.append((session.now, number, session, steps))
            start += timedelta(milliseconds=self._ms(self._traffic.session_gap, "session", number))
        heapq.heapify(waiting)
        while waiting:
            _, number, session, steps = heapq.heappop(waiting)
            for step in steps:
                if step is None:
                    heapq.heappush(waiting, (session.now, number, session, steps))
                    break
                yield step

    def _plan(self) -> list[tuple[str, int]]:
        """Each session's conversation and number of turns."""
        scripts, traffic = self._scenario.conversations, self._traffic
        subagents = self._scenario.subagents()
        names = traffic.conversations or [name for name in scripts if name not in subagents]
        plan = [
            (name, traffic.turns or len(scripts[name])) for name in islice(cycle(names), traffic.sessions or len(names))
        ]
        requests = 0
        for name, turns in plan:
            for turn in islice(cycle(scripts[name]), turns):
                requests += 1 if turn.subagent is None else 1 + len(scripts[turn.subagent])
            if requests > limits.MAX_REQUESTS:
                raise self._too_large(limits.MAX_REQUESTS, "requests")
        return plan

    def _converse(
        self, session: _Session, name: str, conversation: str, turns: int, history: History
    ) -> Iterator[Exchange | None]:
        """Yield None once `session.now` is the time of the next request, then that request."""
        traffic, scripts = self._traffic, self._scenario.conversations
        for number, turn in enumerate(islice(cycle(scripts[conversation]), turns), 1):
            usual_gap = traffic.turn_gap if turn.user else traffic.tool_gap
            if gap := turn.wait or (usual_gap if number > 1 else None):
                session.now += timedelta(milliseconds=self._ms(gap, "gap", name, number))
            yield None
            self._requests += 1
            moment = Moment(traffic.seed, session.number, number, self._requests, session.now, session.start)
            exchange, spoken = self._exchange(name, conversation, turn, moment, history)
            yield exchange
            session.now += timedelta(milliseconds=exchange.duration_ms or exchange.ttft_ms or 0)
            if turn.subagent is not None:
                inherited = History(history.leading_to(spoken.user)) if turn.fork else History()
                session.now += timedelta(milliseconds=self._ms(traffic.tool_gap, "subagent", name, number))
                child = f"{name}/{turn.subagent}-{number}"
                yield from self._converse(session, child, turn.subagent, len(scripts[turn.subagent]), inherited)
            history.turns.append(spoken)

    def _exchange(
        self, name: str, conversation: str, turn: Turn, moment: Moment, history: History
    ) -> tuple[Exchange, Spoken]:
        scenario, traffic = self._scenario, self._traffic
        prompt, variables = self._in_force(conversation, moment)
        fill = partial(self._fill, cache(partial(value_of, variables, moment)))

        def text(template: Template | None) -> str:
            filled: str = fill(template).strip() if template else ""
            if template and not filled:
                raise template.place.error("is empty, which no API accepts")
            return filled

        call = None
        if turn.call is not None:
            call_id = f"{draw(moment.seed, 'call', name, moment.turn):064x}"[:24]
            call = ToolCall(call_id, turn.call, fill(turn.input), fill(turn.result).strip("\n"))
        spoken = Spoken(text(turn.user), text(turn.reply), call)
        compacted = history.trim(prompt, text)
        sections = scenario.sections if prompt.sections is None else prompt.sections
        request = Request(
            model=text(prompt.model),
            tools={tool: fill(scenario.tools[tool]) for tool in self._tool_names(prompt, moment)},
            sections={section: fill(scenario.sections[section]).strip("\n") for section in sections},
            turns=history.leading_to(spoken.user),
        )
        body, url = _sent(request, prompt)
        self._spend(limits.SENT_BYTES, sum(map(len, body.values())))
        self._spend(limits.HISTORY_TURNS, len(history.turns))
        ttft = self._ms(traffic.ttft, "ttft", name, moment.turn) if traffic.ttft else None
        duration = self._ms(traffic.duration, "duration", name, moment.turn) if traffic.duration else None
        exchange = Exchange(
            origin=f"{scenario.place.sources[0].origin}#{moment.request}",
            body=body,
            url=url,
            time=moment.time.timestamp(),
            ttft_ms=ttft,
            duration_ms=None if duration is None else max(duration, ttft or 0),
            session=name,
            compacted=compacted,
        )
        return exchange, spoken

    def _in_force(self, conversation: str, moment: Moment) -> tuple[Prompt, dict[str, Variable]]:
        """The prompt and the variables, after every change whose conditions hold."""
        prompt, variables = self._scenario.prompt, dict(self._scenario.variables)
        for change in self._scenario.changes:
            when = change.when
            begun = moment.request >= when.from_request and moment.turn >= when.from_turn
            if begun and when.conversation in (None, conversation):
                prompt = replace(prompt, **change.prompt)
                variables |= change.variables
        return prompt, variables

    def _tool_names(self, prompt: Prompt, moment: Moment) -> list[str]:
        names = list(self._scenario.tools if prompt.tools is None else prompt.tools)
        if prompt.tool_order is not None:
            return [names[index] for index in order_tools(names, prompt.tool_order, self._scenario.tools)]
        if prompt.shuffle_tools != "never":
            names.sort(key=partial(draw, moment.seed, "tools", moment.count(prompt.shuffle_tools)))
        return names

    def _fill(self, values: Callable[[str], str | None], value: Any) -> Any:
        """A copy of a value, with its templates filled in."""
        self._spend(limits.VALUES, 1)
        if isinstance(value, Template):
            pieces = value.pieces(values)
            self._spend(limits.VALUES, len(value.names))
            self._spend(limits.FILLED_TEXT, sum(map(len, pieces)))
            return "".join(pieces)
        if isinstance(value, dict):
            return {key: self._fill(values, item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._fill(values, item) for item in value]
        return value

    def _spend(self, unit: str, amount: int) -> None:
        self._totals[unit] += amount
        if self._totals[unit] > limits.MAX_TOTALS[unit]:
            raise self._too_large(limits.MAX_TOTALS[unit], unit)

    def _too_large(self, limit: int, unit: str) -> InputError:
        problem = f"a scenario may make at most {limit:,} {unit} in all; use fewer sessions or turns, or less text"
        return (self._scenario.place / "traffic").error(problem)

    def _ms(self, duration: Duration, *labels: object) -> int:
        choices = duration.longest_ms - duration.shortest_ms + 1
        return duration.shortest_ms + draw(self._traffic.seed, *labels) % choices


def _sent(request: Request, prompt: Prompt) -> tuple[Body, str | None]:
    """The body, and the URL where the model and API together say which it is."""
    claude = request.model.startswith("claude")
    if prompt.api == "anthropic" or (prompt.api is None and claude):
        return to_body(anthropic_request(request, prompt.markers, prompt.lifetime)), _ANTHROPIC_URL if claude else None
    return to_body(openai_request(request)), _OPENAI_URL if _OPENAI_MODEL.match(request.model) else None
