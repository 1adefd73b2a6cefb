"""The present plan, its undo history, and its simulation off the screen's thread."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from textual.dom import DOMNode
from textual.message import Message
from textual.timer import Timer
from textual.worker import get_current_worker

from prefixscope.analysis import Analysis
from prefixscope.errors import InputError
from prefixscope.whatif.plan import Plan
from prefixscope.whatif.search import Step, steps_of
from prefixscope.whatif.simulation import Simulation

_DRAWING_SECONDS = 0.08


@dataclass
class Simulated(Message):
    """The figures for the present plan are ready."""

    simulation: Simulation
    steps: list[Step]
    """Empty during a drag."""


class Planner:
    """Requests made while a simulation runs are coalesced: only the latest is run next."""

    def __init__(self, owner: DOMNode, analysis: Analysis, refuse: Callable[[str], None]) -> None:
        self.analysis = analysis
        self.plan: Plan = ()
        """Without a preview."""
        self._owner = owner
        self._refuse = refuse
        self._undone: list[Plan] = []
        self._done: list[Plan] = []
        self._wanted: tuple[Analysis, Plan, bool] | None = None
        self._running = False
        self._expected: list[Plan] = []
        self._timer: Timer | None = None

    @property
    def busy(self) -> bool:
        return self._running

    def change(self, plan: Plan, preview: bool = False) -> None:
        if not preview and plan != self.plan:
            self._done.append(self.plan)
            self._undone.clear()
            self.plan = plan
        self._want(plan, preview)

    def expect(self, plans: list[Plan]) -> None:
        """Simulate these once the screen has been drawn, so that the next step of a drag finds its figures ready."""
        self._expected = plans
        if self._timer:
            self._timer.stop()
        self._timer = self._owner.set_timer(_DRAWING_SECONDS, self._prepare)

    def _prepare(self) -> None:
        def prepare(plans: list[Plan]) -> None:
            for plan in plans:
                if not self._running and not get_current_worker().is_cancelled:
                    with suppress(InputError):
                        self.analysis.simulate(plan)

        if self._expected and not self._running:
            self._owner.run_worker(partial(prepare, self._expected), thread=True, group="ahead", exclusive=True)

    def undo(self) -> bool:
        return self._travel(self._done, self._undone)

    def redo(self) -> bool:
        return self._travel(self._undone, self._done)

    def again(self) -> None:
        """The log has changed."""
        self._want(*(self._wanted[1:] if self._wanted else (self.plan, False)))

    def _travel(self, source: list[Plan], trail: list[Plan]) -> bool:
        if not source:
            return False
        trail.append(self.plan)
        self.plan = source.pop()
        self._want(self.plan, False)
        return True

    def _want(self, plan: Plan, preview: bool) -> None:
        self._wanted = wanted = (self.analysis, plan, preview)
        if not self._running:
            self._running = True
            self._owner.run_worker(lambda: self._run(wanted), thread=True, group="simulation")

    def _run(self, wanted: tuple[Analysis, Plan, bool]) -> None:
        analysis, plan, preview = wanted
        result: Simulated | InputError
        try:
            result = Simulated(analysis.simulate(plan), [] if preview else steps_of(analysis.workbench, plan))
        except InputError as error:
            result = error
        if not get_current_worker().is_cancelled:
            self._owner.call_later(self._finished, wanted, result)

    def _finished(self, wanted: tuple[Analysis, Plan, bool], result: Simulated | InputError) -> None:
        self._running = False
        assert self._wanted is not None
        if self._wanted is not wanted:
            self._want(*self._wanted[1:])
        elif isinstance(result, Simulated):
            self._owner.post_message(result)
            self.expect(self._expected if wanted[2] else [])
        else:
            self._refuse(str(result))
            if not wanted[2]:
                self.plan = self._done.pop() if self._done else ()
            self._want(self.plan, False)
