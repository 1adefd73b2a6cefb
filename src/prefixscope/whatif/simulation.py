"""A log under a plan: its edited prompts, run through the one simulator."""

from typing import Self
from weakref import WeakValueDictionary

from prefixscope.caches.simulator import Simulator
from prefixscope.diagnosis.verdict import Judge, Verdict
from prefixscope.memory import collector_paused
from prefixscope.prompts.divergence import shared_size
from prefixscope.whatif.edit import Bench, Edit, Progress, Prompts, batches, carry_on
from prefixscope.whatif.move import Move
from prefixscope.whatif.plan import Plan
from prefixscope.whatif.stage import Stage

_REMEMBERED = 8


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
        self._output_saving = 0.0
        self.replayed = 0
        """How many requests all figures count. It is set last, since another thread may be looking."""

    def replay(self, progress: Progress = carry_on) -> Self:
        """Run the prompts that have not been run yet. If `progress` cancels it, it can go on later."""
        for batch in batches(self.replayed, len(self.prompts), progress):
            calls = self._simulator.replay(self.bench.requests[batch], self.prompts[batch])
            if self.is_lossy:
                pairs = zip(self.as_sent.calls[batch], calls, strict=True)
                switched = [(old, new) for old, new in pairs if old.route.server != new.route.server]
                self._output_saving += sum((old.output_cost or 0) - (new.output_cost or 0) for old, new in switched)
            self.replayed = batch.stop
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
        return None if before is None or after is None else before - after + self._output_saving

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
        rules = next((route.rules for route in list(self.bench.routes.values()) if route.rules.fixed_tools), None)
        return f"Not possible on the {rules.name} API, which fixes where tools go." if rules else None

    @property
    def notes(self) -> list[str]:
        return [*filter(None, [self.impossible]), *self.bench.notes]


class _WhatIf(Simulation):
    """One more edit after a shorter plan, whose simulation it keeps alive."""

    def __init__(self, source: Simulation, edit: Edit, progress: Progress) -> None:
        self.source = source
        self.stage = Stage(edit, source.bench, source.prompts, progress)
        super().__init__((*source.plan, edit), self.stage.bench, self.stage.prompts, source.as_sent)


class Workbench:
    """Runs plans. It remembers the latest, so a drag applies one edit, and a growing log only its new requests."""

    def __init__(self, bench: Bench) -> None:
        self.as_sent = Simulation((), bench, [request.prompt for request in bench.requests]).replay()
        self._sections = (bench.sections.copy(), bench.varying.copy())
        self._alive: WeakValueDictionary[Plan, _WhatIf] = WeakValueDictionary()
        self._latest: list[Simulation] = []

    def run(self, plan: Plan, progress: Progress = carry_on) -> Simulation:
        """Raises InputError for an edit that does not fit the log."""
        if not plan:
            return self.as_sent
        with self.as_sent.bench.tree.store.lock, collector_paused():
            chain = [self.as_sent]
            for edit in plan:
                chain.append(self._after(chain[-1], edit, progress))
            self._latest = [*(other for other in self._latest if other not in chain), chain[-1]][-_REMEMBERED:]
            return chain[-1].replay(progress)

    def remembered(self, plan: Plan) -> Simulation | None:
        """What `run` would give, if that takes no work."""
        simulation = self._alive.get(plan) if plan else self.as_sent
        return simulation if simulation and simulation.replayed == self.as_sent.replayed else None

    def catch_up(self) -> None:
        """Take in the requests that the log has gained."""
        as_sent = self.as_sent
        as_sent.prompts += [request.prompt for request in as_sent.bench.requests[len(as_sent.prompts) :]]
        as_sent.replay()
        if self._sections != (sections := (as_sent.bench.sections.copy(), as_sent.bench.varying.copy())):
            self._sections = sections
            self._alive.clear()

    def _after(self, source: Simulation, edit: Edit, progress: Progress) -> Simulation:
        # It is taken out meanwhile, since an edit that raises leaves its stage half done.
        simulation = self._alive.pop((*source.plan, edit), None)
        if not (simulation and simulation.source is source and simulation.stage.catch_up()):
            simulation = _WhatIf(source, edit, progress)
        self._alive[simulation.plan] = simulation
        return simulation
