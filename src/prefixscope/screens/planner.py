"""The present plan, its undo history, and its simulation off the screen's thread."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from textual.dom import DOMNode
from textual.message import Message
from textual.timer import Timer
from textual.worker import get_current_worker

from prefixscope.analysis import Analysis
from prefixscope.errors import InputError
from prefixscope.screens.background import Abandoned, keep_going
from prefixscope.whatif.plan import Plan
from prefixscope.whatif.search import Step, steps_of
from prefixscope.whatif.simulation import Simulation

_DRAWING_SECONDS = 0.04


@dataclass
class Simulated(Message):
    """The figures for the present plan are ready."""

    simulation: Simulation
    steps: list[Step]
    """Empty during a drag."""


class _Wanted(NamedTuple):
    analysis: Analysis
    plan: Plan
    preview: bool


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
        self._wanted: _Wanted | None = None
        self.busy = False
        self._expected: list[Plan] = []
        self._drawn_by = 0.0
        self._timer: Timer | None = None

    def change(self, plan: Plan, preview: bool = False) -> None:
        if not preview and plan != self.plan:
            self._done.append(self.plan)
            self._undone.clear()
            self.plan = plan
        self._want(plan, preview)

    def expect(self, plans: list[Plan]) -> None:
        """Simulate these once the screen has been drawn, so that the next step of a drag finds its figures ready."""
        self._expected, self._drawn_by = plans, time.monotonic() + _DRAWING_SECONDS
        if self._timer:
            self._timer.stop()
        self._timer = self._owner.set_timer(_DRAWING_SECONDS, self._prepare)

    def _prepare(self) -> None:
        def prepare(plans: list[Plan]) -> None:
            with suppress(Abandoned):
                for plan in plans:
                    keep_going()
                    with suppress(InputError):
                        self.analysis.workbench.run(plan, partial(give_way, plan))

        def give_way(plan: Plan) -> None:
            """To the drawing of a step, and to any other plan that is wanted now."""
            while not self.busy and time.monotonic() < self._drawn_by:
                time.sleep(0.002)
            if plan not in ([self._wanted.plan] if self.busy and self._wanted else self._expected):
                raise Abandoned

        if self._expected and not self.busy:
            self._owner.run_worker(partial(prepare, self._expected), thread=True, group="ahead", exclusive=True)

    def undo(self) -> bool:
        return self._travel(self._done, self._undone)

    def redo(self) -> bool:
        return self._travel(self._undone, self._done)

    def again(self) -> None:
        """Simulate the latest plan that was asked for, on the log as it is now."""
        self._want(*(self._wanted[1:] if self._wanted else (self.plan, False)))

    def _travel(self, source: list[Plan], trail: list[Plan]) -> bool:
        if not source:
            return False
        trail.append(self.plan)
        self.plan = source.pop()
        self._want(self.plan, False)
        return True

    def _want(self, plan: Plan, preview: bool) -> None:
        self._wanted = wanted = _Wanted(self.analysis, plan, preview)
        if self.busy:
            return
        if preview and (ready := self.analysis.workbench.remembered(plan)):
            self._finished(wanted, Simulated(ready, []))
        else:
            self.busy = True
            self._owner.run_worker(lambda: self._run(wanted), thread=True, group="simulation")

    def _run(self, wanted: _Wanted) -> None:
        analysis, plan, preview = wanted
        result: Simulated | InputError
        try:
            result = Simulated(analysis.simulate(plan), [] if preview else steps_of(analysis.workbench, plan))
        except InputError as error:
            result = error
        if not get_current_worker().is_cancelled:
            self._owner.call_later(self._finished, wanted, result)

    def _finished(self, wanted: _Wanted, result: Simulated | InputError) -> None:
        self.busy = False
        if self._wanted is not wanted:
            self.again()
        elif isinstance(result, Simulated):
            self._owner.post_message(result)
            self.expect(self._expected if wanted.preview else [])
        else:
            self._refuse(str(result))
            if not wanted.preview:
                self.plan = self._done.pop() if self._done else ()
            self._want(self.plan, False)
