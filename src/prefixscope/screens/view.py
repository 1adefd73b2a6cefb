"""What the main screen expects of each of its views."""

from dataclasses import dataclass

from textual.message import Message
from textual.widget import Widget

from prefixscope.analysis import Analysis
from prefixscope.whatif.plan import Plan
from prefixscope.whatif.simulation import Simulation


@dataclass
class ShowRequest(Message):
    """Open the explorer on the request with this index."""

    index: int


@dataclass
class ChangePlan(Message):
    """Simulate this plan. A preview is shown, but does not enter the undo history."""

    plan: Plan
    preview: bool = False


class View(Widget):
    def show(self, analysis: Analysis, simulation: Simulation) -> None:
        """Called when the view comes into sight, and while it is there whenever the log, plan or theme changes."""
        raise NotImplementedError

    def enter(self) -> None:
        """Focus the widget that should get the keys."""
