"""A log under a plan: its edited prompts, run through the one simulator."""

from collections import OrderedDict
from typing import Self, TypeVar

from prefixscope.caches.simulator import Simulator
from prefixscope.diagnosis.verdict import Judge, Verdict
from prefixscope.errors import InputError
from prefixscope.memory import collector_paused
from prefixscope.prompts.divergence import shared_size
from prefixscope.whatif.edit import Bench, Progress, Prompts, carry_on
from prefixscope.whatif.move import Move
from prefixscope.whatif.plan import Plan

_REMEMBERED = 8
_T = TypeVar("_T")


class Simulation:
    """With the empty plan, this is the log as it was sent."""

    def __init__(self, plan: Plan, bench: Bench, prompts: Prompts, as_sent: "Simulation | None" = None) -> None:
        self.plan = plan
        self.bench = bench
        self.prompts = prompts
        self.as_sent = as_sent or self
        self._simulator = Simulator(bench.tree, bench.routes)
        self.calls = self._simulator.calls
        self.totals = self._simulator.totals
        self._judge = Judge(bench.tree.store, bench.varying, reported=not plan and not bench.routes.hypothetical)
        self._verdicts: dict[int, Verdict] = {}

    def replay(self) -> Self:
        """Run the prompts that have not been run yet."""
        done = len(self.calls)
        self._simulator.replay(self.bench.requests[done : len(self.prompts)], self.bench.watched(self.prompts[done:]))
        return self

    def verdict(self, index: int, against: int | None = None) -> Verdict:
        """One request's diagnosis, against the request that it should have reused or a chosen one."""
        link = self.bench.links[index]
        chosen = against is not None and against != link.compared
        if not chosen and index in self._verdicts:
            return self._verdicts[index]
        call, shared = self.calls[index], link.shared
        if link.longest is not None and (self.plan or self.bench.routes.hypothetical):
            shared = shared_size(self.bench.tree.store, self.calls[link.longest].prompt, call.prompt)
        if against is not None and chosen:
            return self._judge.verdict(call, self.calls[against], True, shared)
        compared = None if link.compared is None else self.calls[link.compared]
        verdict = self._verdicts[index] = self._judge.verdict(call, compared, link.continues, shared)
        return verdict

    @property
    def is_lossy(self) -> bool:
        """The plan changes what the model sees."""
        return not all(edit.keeps_information for edit in self.plan)

    @property
    def displaces_tools(self) -> bool:
        return any(isinstance(edit, Move) and edit.displaces_tools for edit in self.plan)

    @property
    def saving(self) -> float | None:
        """Against the prediction for the log as sent. Output counts only where the model changed."""
        before, after = self.as_sent.totals.cost, self.totals.cost
        if before is None or after is None:
            return None
        if not self.is_lossy:
            return before - after
        switched = (
            pair
            for pair in zip(self.as_sent.calls, self.calls, strict=False)
            if pair[0].route.server != pair[1].route.server
        )
        return before - after + sum((old.output_cost or 0) - (new.output_cost or 0) for old, new in switched)

    @property
    def saved_tokens(self) -> int:
        """How many fewer tokens are computed."""
        before, after = self.as_sent.totals, self.totals
        return before.computed - after.computed

    @property
    def gain(self) -> float:
        """The saving in dollars, or where those are unknown in tokens."""
        return self.saved_tokens if (saving := self.saving) is None else round(saving, 9)

    def beyond(self, other: "Simulation") -> tuple[float | None, int]:
        """The dollars and tokens that this plan saves over another."""
        mine, theirs = self.saving, other.saving
        return None if mine is None or theirs is None else mine - theirs, self.saved_tokens - other.saved_tokens

    @property
    def impossible(self) -> str | None:
        """Why the provider would not take the plan."""
        if not self.displaces_tools:
            return None
        rules = next((call.route.rules for call in self.calls if call.route.rules.fixed_tools), None)
        return f"Not possible on the {rules.name} API, which fixes where tools go." if rules else None

    @property
    def notes(self) -> list[str]:
        return [*filter(None, [self.impossible]), *self.bench.notes]


class Workbench:
    """Runs plans. It remembers the latest, so that a drag applies only the edit that moves."""

    def __init__(self, bench: Bench) -> None:
        self.as_sent = Simulation((), bench, [request.prompt for request in bench.requests]).replay()
        self._sections = (bench.sections.copy(), bench.varying.copy())
        self._edited: OrderedDict[Plan, tuple[Bench, Prompts]] = OrderedDict()
        self._simulations: OrderedDict[Plan, Simulation] = OrderedDict()

    def run(self, plan: Plan, progress: Progress = carry_on) -> Simulation:
        """Raises InputError for an edit that does not fit the log."""
        if not plan:
            return self.as_sent
        with self.as_sent.bench.tree.store.lock, collector_paused():
            simulation = self._simulations.pop(plan, None)
            if simulation is None or not self._bring_up_to_date(simulation):
                simulation = Simulation(plan, *self._apply(plan, progress), self.as_sent)
            simulation.bench.progress = progress
            _remember(self._simulations, plan, simulation.replay())
            simulation.bench.progress = carry_on
        return simulation

    def remembered(self, plan: Plan) -> Simulation | None:
        """What `run` would give, if that takes no work."""
        simulation = self._simulations.get(plan) if plan else self.as_sent
        return simulation if simulation and len(simulation.calls) == len(self.as_sent.calls) else None

    def catch_up(self) -> None:
        """Take in the requests that the log has gained."""
        as_sent = self.as_sent
        as_sent.prompts += [request.prompt for request in as_sent.bench.requests[len(as_sent.prompts) :]]
        as_sent.replay()
        self._edited.clear()
        if self._sections != (sections := (as_sent.bench.sections.copy(), as_sent.bench.varying.copy())):
            self._sections = sections
            self._simulations.clear()

    def _bring_up_to_date(self, simulation: Simulation) -> bool:
        """Edit only the requests that the log has gained. False where they may change how earlier ones are edited."""
        if (done := len(simulation.prompts)) == len(self.as_sent.prompts):
            return True
        if not all(edit.needs_only_earlier_turns for edit in simulation.plan):
            return False
        bench, prompts = self.as_sent.bench.conversations_from(done, simulation.bench)
        try:
            for edit in simulation.plan:
                prompts = edit.apply(bench, prompts)
        except InputError:  # it may name something that only other conversations have
            return False
        simulation.prompts += prompts[done - len(self.as_sent.prompts) :]
        return True

    def _apply(self, plan: Plan, progress: Progress) -> tuple[Bench, Prompts]:
        done = next((length for length in range(len(plan), 0, -1) if plan[:length] in self._edited), 0)
        bench, prompts = self._edited.pop(plan[:done]) if done else (self.as_sent.bench, self.as_sent.prompts)
        for length in range(done, len(plan) + 1):
            if length > done:
                bench = bench.fork(progress)
                prompts = plan[length - 1].apply(bench, prompts)
            if length:
                _remember(self._edited, plan[:length], (bench, prompts))
        return bench, prompts


def _remember(memory: OrderedDict[Plan, _T], plan: Plan, value: _T) -> None:
    memory[plan] = value
    if len(memory) > _REMEMBERED:
        memory.popitem(last=False)
