"""Search for the cheapest layout that the provider allows."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from msgspec import Struct

from prefixscope.diagnosis.causes import Cause
from prefixscope.diagnosis.findings import Finding
from prefixscope.errors import InputError
from prefixscope.prompts.prompt import TOOLS
from prefixscope.prompts.section_names import TIME
from prefixscope.whatif.edit import Edit, Progress, carry_on
from prefixscope.whatif.fixes import fix_for
from prefixscope.whatif.layout import BEFORE, SYSTEM_END, TURN
from prefixscope.whatif.markers import PREVIOUS_TURN, Lifetime, Mark, Unmark, offered_lifetimes
from prefixscope.whatif.move import Move
from prefixscope.whatif.plan import Plan
from prefixscope.whatif.sessions import ShareOpening
from prefixscope.whatif.simulation import Simulation, Workbench
from prefixscope.whatif.tools import Lift, MountTools, SortKeys, SortTools
from prefixscope.whatif.values import Freeze, Round

EXHAUSTIVE_REQUESTS = 40_000
"""Every combination is tried if that replays no more requests than this."""
_MOST_SECTIONS = 8

Choice = list[Edit | None]
"""Edits of which a plan takes at most one. The first is the likeliest to help."""


class Step(Struct):
    edit: Edit
    hit_rate: float
    saving: float | None
    """Of the plan up to and including this edit."""
    own_saving: float | None
    saved_tokens: int
    own_tokens: int
    gain: float


def steps_of(workbench: Workbench, plan: Plan) -> list[Step]:
    steps = []
    before = workbench.as_sent
    for length, edit in enumerate(plan, 1):
        run = workbench.run(plan[:length])
        dollars, tokens = run.beyond(before)
        steps.append(
            Step(edit, run.totals.hit_rate, run.saving, dollars, run.saved_tokens, tokens, run.gain - before.gain)
        )
        before = run
    return steps


def choices(as_sent: Simulation, findings: Sequence[Finding]) -> list[Choice]:
    """All that the search may combine, in the order in which it is applied. Every edit here keeps the information."""
    bench, prompts = as_sent.bench, as_sent.prompts
    fixes = [edit for finding in findings for edit in fix_for(finding, bench)]
    causes = {finding.cause for finding in findings}
    found: list[Choice] = [[edit, None] for edit in (SortKeys(), MountTools()) if edit in fixes]
    found += [[edit, None] for edit in dict.fromkeys(fixes) if isinstance(edit, Lift)]
    if SortTools() in fixes or MountTools() in fixes:
        found.append([SortTools(), None])

    blamed = {f.section: f for f in reversed(findings) if f.section in bench.sections and f.section != TOOLS}
    costliest = [name for name in dict.fromkeys(f.section for f in findings) if name and name in blamed][
        :_MOST_SECTIONS
    ]
    in_opening = []
    for name in sorted(costliest, key=lambda name: len(blamed[name].numbers)):  # what changes most goes last
        moves: Choice = [Move((name,), TURN), None]
        if not bench.sections[name]:
            in_opening.append(name)
            volatile = name in bench.varying
            moves = [*moves, Move((name,), SYSTEM_END)] if volatile else [None, Move((name,), SYSTEM_END)]
        found.append(moves)

    if any(route.rules.kind == "breakpoint" for route in bench.routes.values()):
        if all(request.logged for request in bench.requests):
            found += _marker_choices(as_sent, in_opening, causes)
        else:
            found.append([None, Unmark(TURN)])
    lifetimes = offered_lifetimes(bench, prompts)
    asked_long = any(life for p in prompts for _, life in (*p.marks, *p.opening.marks))
    if lifetimes and (Cause.EXPIRED in causes or asked_long or _has_long_gaps(as_sent)):
        found.append([None, *map(Lifetime, lifetimes if asked_long else lifetimes[1::2])])
    return found


def _has_long_gaps(as_sent: Simulation) -> bool:
    calls = as_sent.calls
    return any(b.request.time - a.request.time > a.route.lifetime for a, b in pairwise(calls))


def _marker_choices(as_sent: Simulation, sections: list[str], causes: set[Cause]) -> Iterator[Choice]:
    prompts = [call.prompt for call in as_sent.calls if call.route.rules.kind == "breakpoint"]
    openings = {prompt.opening for prompt in prompts}
    marked = {
        TOOLS: [any(depth == o.tool_count for depth, _ in o.marks) for o in openings if o.tool_count],
        SYSTEM_END: [any(depth == len(o.blocks) for depth, _ in o.marks) for o in openings if o.blocks],
        TURN: [bool(p.marks) and p.marks[-1][0] == len(p.history) for p in prompts],
    }
    if any(len(prompt.marks) > 1 for prompt in prompts):
        yield [None, Unmark(PREVIOUS_TURN)]
    for place in (TURN, SYSTEM_END, TOOLS):
        choice: Choice = [None, Unmark(place)] if any(marked[place]) else [None]
        if not all(marked[place]):
            choice.insert(place == TOOLS, Mark(place))
        if len(choice) > 1:
            yield choice
    if Cause.LOOKBACK_EXCEEDED in causes:
        yield [Mark(PREVIOUS_TURN), None]
    if sections:
        yield [None, *(Mark(BEFORE + name) for name in sections)]


def best_plan(workbench: Workbench, findings: Sequence[Finding], progress: Progress = carry_on) -> Plan:
    """The cheapest plan found, with no step that adds nothing. It is empty if nothing saves."""
    options = choices(workbench.as_sent, findings)
    costs: dict[Plan, tuple[float, int]] = {}

    def rank(picked: Sequence[Edit | None]) -> tuple[float, int]:
        plan = tuple(edit for edit in picked if edit)
        if plan not in costs:
            progress()
            try:
                costs[plan] = (round(expense(workbench.run(plan)), 9), len(plan))
            except InputError:  # too many markers
                costs[plan] = (math.inf, 0)
        return costs[plan]

    best: Sequence[Edit | None]
    if math.prod(map(len, options)) * len(workbench.as_sent.calls) <= EXHAUSTIVE_REQUESTS:
        best = min(product(*options), key=rank)
    else:
        # Fixes hide behind one another, so start with all of them and then try each choice in turn.
        best = [choice[0] for choice in options]
        for _ in options:
            before = best
            for at in reversed(range(len(options))):
                best = min(([*best[:at], edit, *best[at + 1 :]] for edit in options[at]), key=rank)
            if best == before:
                break
    return tuple(edit for edit in min(best, (), key=rank) if edit)


def expense(simulation: Simulation) -> float:
    """Dollars; where no request has a price, the tokens that are computed."""
    totals = simulation.totals
    return totals.priced_cost if totals.unpriced < totals.requests else totals.computed


def alternatives(workbench: Workbench, findings: Sequence[Finding]) -> list[Simulation]:
    """Single edits that save but change what the model sees, the largest saving first."""
    bench = workbench.as_sent.bench
    edits = [edit for finding in findings for edit in fix_for(finding, bench) if not edit.keeps_information]
    for finding in findings:
        if finding.cause is Cause.VOLATILE_VALUE and finding.section:
            edits += [Round(TIME, "day")] if finding.section == TIME else []
            edits += [Freeze(finding.section)] if finding.worst.continues else []
        elif finding.cause is Cause.TOOLS_CHANGED and not finding.worst.continues:
            edits.append(ShareOpening())
    runs = [workbench.run((edit,)) for edit in list(dict.fromkeys(edits))[:_MOST_SECTIONS]]
    return sorted((run for run in runs if run.gain > 0), key=lambda run: -run.gain)
