"""Judge a plan against a lesson's goal."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor

from prefixscope.prompts.inert import inert_line
from prefixscope.whatif.edit import Edit
from prefixscope.whatif.simulation import Simulation
from prefixscope.words import percent
from prefixscope.workshop.measures import lost_tokens
from prefixscope.workshop.phrases import Phrase
from prefixscope.workshop.schema import Goal


@dataclass(frozen=True)
class Check:
    phrase: Phrase
    passed: bool


@dataclass(frozen=True)
class Outcome:
    checks: list[Check]
    refusal: Phrase | None
    """Why the plan does not count, whatever its figures."""

    @property
    def met(self) -> bool:
        return self.refusal is None and all(check.passed for check in self.checks)


def judge(goal: Goal, simulation: Simulation) -> Outcome:
    return Outcome(list(_checks(goal, simulation)), _refusal(goal, simulation))


def _checks(goal: Goal, simulation: Simulation) -> Iterator[Check]:
    if goal.lost_tokens is not None:
        lost = lost_tokens(simulation, goal.across)
        values = {"now": f"{lost:,}", "need": f"≤ {goal.lost_tokens:,}" if goal.lost_tokens else "0"}
        phrase = Phrase("need_across", time=f"{goal.across:%H:%M}", **values) if goal.across else None
        yield Check(phrase or Phrase("need_lost", **values), lost <= goal.lost_tokens)
    if goal.hit_rate is not None:
        yield _at_least("need_hit_rate", simulation.totals.hit_rate, goal.hit_rate)
    if goal.saving is not None:
        saving, cost = simulation.saving, simulation.as_sent.totals.cost
        share = saving / cost if saving is not None and cost else None
        if share is not None and share < 0:
            yield Check(Phrase("cost_rose", now=percent(-share), need=percent(goal.saving)), False)
        else:
            yield _at_least("need_saving", share, goal.saving)


def _at_least(name: str, share: float | None, need: float) -> Check:
    passed = share is not None and share >= need
    now = percent(share)
    if share is not None and not passed and now == percent(need):  # a near miss must not read as the target
        now = f"{floor(share * 1_000) / 1_000:.1%}"
    return Check(Phrase(name, now=now, need=f"≥ {need * 100:g}%"), passed)


def _refusal(goal: Goal, simulation: Simulation) -> Phrase | None:
    if simulation.impossible:
        return Phrase("impossible")
    for edit in simulation.plan:
        if not (edit.keeps_information or _allowed(goal, edit)):
            return Phrase(edit.flag if edit.flag in Phrase.TABLE else "other_edit", edit=inert_line(edit.flag))
    return None


def _allowed(goal: Goal, edit: Edit) -> bool:
    return edit.flag in goal.allow or " ".join(edit.arguments) in goal.allow
