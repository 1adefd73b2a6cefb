"""One request's token states, causes and waste."""

from collections.abc import Set
from typing import NamedTuple

from msgspec import Struct

from prefixscope.caches.call import Call
from prefixscope.caches.prefixes import usable
from prefixscope.diagnosis.causes import NEGLIGIBLE, Blame, Cause
from prefixscope.diagnosis.comparison import Comparison
from prefixscope.diagnosis.obstacles import find_obstacles, suspects
from prefixscope.prompts.blocks import Store
from prefixscope.prompts.prompt import HISTORY, size_of

_UNEXPLAINED_SHARE = 0.05


class States(NamedTuple):
    """Every input token is in exactly one."""

    read: int
    missed: int
    wasted_tail: int
    new: int


class Divergence(Struct, frozen=True, gc=False):
    section: str
    token: int
    before: str
    """The whole text of the block, to cut an excerpt from."""
    after: str
    offset: int


class Verdict(Struct, gc=False):
    call: Call
    compared: Call | None
    continues: bool
    states: States
    reported: bool
    """The states rest on the provider's usage, not on a prediction."""
    blames: list[Blame]
    comparison: Comparison | None = None
    wasted_tokens: int = 0
    wasted_cost: float | None = 0.0

    @property
    def causes(self) -> list[Cause]:
        return list(dict.fromkeys([blame.cause for blame in self.blames]))

    @property
    def is_break(self) -> bool:
        return bool(self.blames) and self.blames[0].cause is not Cause.COLD_START

    @property
    def cost(self) -> float | None:
        """From the same source as the states."""
        return self.call.reported_cost if self.reported else self.call.cost

    def is_change(self, blame: Blame) -> bool:
        """Whether the blame's `before` and `after` are pieces of the prompts, rather than facts about the cache."""
        return self.comparison is not None and blame in self.comparison.changes

    @property
    def divergence(self) -> Divergence | None:
        """None where the request only appends, or where the log does not show the text."""
        comparison = self.comparison
        if comparison is None or comparison.appends:
            return None
        parting = comparison.parting
        blocks = [prompt.block_at(parting.block) for prompt in (comparison.before, comparison.after)]
        if any(block and block.stands_in for block in blocks):
            return None
        before, after = (block.text if block else "" for block in blocks)
        return Divergence(comparison.section, self.call.place(parting.size), before, after, parting.offset)


def agrees(call: Call) -> bool | None:
    """Whether the predicted read is within 5% of the input, or on a hosted API 128 tokens, of the reported one."""
    reported, rules = call.reported_read, call.route.rules
    slack = max(128 if rules.hosted else max(4, rules.step), _UNEXPLAINED_SHARE * call.total)
    return None if reported is None else abs(reported - call.read) <= slack


class Judge:
    """`reported` lets usage decide how much was read, which it can only for prompts as they were sent."""

    def __init__(self, store: Store, varying: Set[str], reported: bool) -> None:
        self._store = store
        self._varying = varying
        self._reported = reported

    def verdict(self, call: Call, compared: Call | None, continues: bool, shared_by_any: float) -> Verdict:
        """`shared_by_any` is the size of the longest prefix that any earlier request has too."""
        reported = call.reported_read if self._reported else None
        read = call.read if reported is None else min(reported, call.total)
        comparison = None
        if compared and call.request.logged and compared.request.logged:
            comparison = Comparison(self._store, compared.prompt, call.prompt, continues, self._varying)
            shared_by_any = max(shared_by_any, comparison.parting.size)
        shared = call.place(shared_by_any)
        if compared and not call.request.logged:
            shared = min(call.total, compared.total - compared.route.closing)
        missed = max(0, shared - read)
        tail = 0
        if comparison and comparison.changes:
            start = max(shared_by_any, call.size_at(read))
            tail = call.place(start + comparison.resent(start)) - max(shared, read, call.place(start))
            tail = max(0, min(tail, call.total - read - missed))
        states = States(read, missed, tail, call.total - read - missed - tail)
        verdict = Verdict(call, compared, continues, states, reported is not None, [], comparison)
        if compared is None:
            if not read:
                verdict.blames.append(Blame(Cause.COLD_START, cost=0.0))
        elif (missed or tail) and call.route.caches:
            verdict.blames = self._blames(verdict, compared, shared_by_any)
            if verdict.blames:
                _charge(verdict)
        return verdict

    def _blames(self, verdict: Verdict, earlier: Call, shared: float) -> list[Blame]:
        call, comparison, states = verdict.call, verdict.comparison, verdict.states
        rules = call.route.rules
        blames: list[Blame] = []
        reusable = earlier.prompt.size if comparison else call.size_at(states.read + states.missed)
        if comparison:
            parting = comparison.parting.size
            # A change costs nothing if another request had sent the new version, or if the provider overlooked it.
            covered = not states.wasted_tail and shared > parting + 1e-6 and states.read >= call.place(parting)
            noticed = states.read <= call.place(parting) and not (rules.uncertainty and states.read)
            overlooked = verdict.reported and not noticed and not _short(call, sum(states[:3]), states.read)
            ending = max(size_of(call.prompt.opening.path), comparison.end) - call.size_at(states.read)
            slight = not verdict.continues and states.read and ending < NEGLIGIBLE
            blames = [] if covered or overlooked or slight else list(comparison.changes)
            if not blames:
                reusable = parting
            elif not verdict.continues:
                reusable = size_of(earlier.prompt.opening.path)
        elif call.request.compacted:
            return [
                Blame(
                    Cause.HISTORY_TRIMMED, HISTORY, f"{earlier.total:,} tokens", f"{call.total:,} tokens", expected=True
                )
            ]

        # Short of the end, so that what the provider rounds off or hides there is no loss.
        within = min(call.place(reusable - NEGLIGIBLE), usable(rules, call.place(reusable), call.total))
        if blames or (max(states.read, call.read) < within or not (states.read or call.read)):
            blames += find_obstacles(call, earlier, reusable, intact=not blames)
            if not blames and rules.kind == "capacity" and states.read < within:
                blames.append(
                    Blame(Cause.EVICTED, None, f"{call.place(reusable):,} tokens sent", f"{states.read:,} kept")
                )
        if verdict.reported:
            expected = min(call.read, states.read + states.missed)
            fell = not call.request.logged and states.read < (earlier.reported_read or 0)
            if _short(call, expected, states.read) or (fell and not blames):
                blames += self._unforeseen(call, earlier, expected or earlier.reported_read or 0, states.read, blames)
            elif not blames and not call.request.markers_logged and _short(call, call.place(reusable), states.read):
                blames += self._unforeseen(call, earlier, call.place(reusable), states.read, blames)
        return blames

    @staticmethod
    def _unforeseen(call: Call, earlier: Call, expected: int, read: int, known: list[Blame]) -> list[Blame]:
        if found := [blame for blame in suspects(call, earlier) if all(blame.cause is not b.cause for b in known)]:
            return found
        marks_unseen = call.route.rules.kind == "breakpoint" and not call.request.markers_logged
        unseen = call.request.unseen or earlier.request.unseen or marks_unseen
        cause = Cause.PROMPT_NOT_LOGGED if unseen else Cause.UNEXPLAINED
        return [Blame(cause, None, f"{expected:,} tokens expected", f"{read:,} read")]


def _short(call: Call, expected: int, read: int) -> bool:
    rules = call.route.rules
    return expected - read > max(rules.step, rules.uncertainty, NEGLIGIBLE, _UNEXPLAINED_SHARE * call.total)


def _charge(verdict: Verdict) -> None:
    """Count the waste once, and share each token equally among the causes that block it."""
    call, states = verdict.call, verdict.states
    reusable = states.read + states.missed + states.wasted_tail
    opening = size_of(call.prompt.opening.path)
    if opening and not verdict.continues and reusable < call.place(opening + NEGLIGIBLE):
        reusable = min(reusable, call.place(opening))  # two conversations share no entry beyond it
    wasted = verdict.wasted_tokens = max(0, usable(call.route.rules, reusable, call.total) - states.read)
    verdict.wasted_cost = None
    if tariff := call.tariff:
        usage = call.request.usage
        write, long = (
            (usage.write or 0, call.reported_long_write)
            if verdict.reported and usage
            else (call.write, call.write_long)
        )
        verdict.wasted_cost = tariff.cost(wasted, 0, min(wasted, write), min(wasted, long)) - wasted * tariff.read
    blames = verdict.blames
    reach = [min(wasted, max(0, states.read + wasted - call.place(blame.size))) for blame in blames]
    reach[0] = wasted  # tokens lost because a break falls between entries are charged to it
    order = sorted(range(len(blames)), key=lambda at: (reach[at], -at))
    share, done, left = 0.0, 0, wasted
    for rank, at in enumerate(order):
        share += (reach[at] - done) / (len(order) - rank)
        done = reach[at]
        blames[at].tokens = int(share) if at else left
        left -= blames[at].tokens
    for blame in blames:
        blame.cost = None if verdict.wasted_cost is None else verdict.wasted_cost * blame.tokens / (wasted or 1)
