"""A lesson with its traffic simulated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prefixscope.analysis import Analysis
from prefixscope.errors import InputError
from prefixscope.logs.scenario.loading import load_scenario
from prefixscope.logs.scenario.source import Keys, Place
from prefixscope.logs.scenario.templates import Template
from prefixscope.logs.scenario.traffic import play
from prefixscope.prompts.inert import inert
from prefixscope.whatif.simulation import Simulation
from prefixscope.workshop.goals import Outcome, judge
from prefixscope.workshop.loading import Lesson, plan_at, trials
from prefixscope.workshop.measures import FIGURES

_CHINESE = "\u3000-\u9fff\uff00-\uffef"
_BREAK_IN_CHINESE = re.compile(rf"(?<=[{_CHINESE}])\n(?=[{_CHINESE}])|(?<=[，。；：、？！])\n(?!\n)")
_BREAK_IN_PARAGRAPH = re.compile(r"(?<!\n)\n(?!\n)")


@dataclass(frozen=True)
class Trial:
    """One of the plans that a lesson's file lists, judged."""

    edits: str
    should_pass: bool
    outcome: Outcome

    @property
    def as_intended(self) -> bool:
        return self.outcome.met == self.should_pass


class Exercise:
    """Raises InputError for a fault in the scenario, or an edit that does not fit it."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson = lesson
        self.outline = lesson.outline
        self.analysis = self._analysis()
        self.bills = list(self._bills())
        if goal := self.outline.goal:  # a misnamed section should not wait to be found in class
            _simulate(self.analysis, goal.solution, lesson.place / "goal" / "solution")

    def fill(self, text: str) -> str:
        """A text of the lesson, with its figures, and each paragraph on one line."""
        template = Template(text, self.lesson.place, FIGURES)
        filled = "".join(template.pieces(lambda name: FIGURES[name](self.analysis.as_sent))).strip()
        return inert(_BREAK_IN_PARAGRAPH.sub(" ", _BREAK_IN_CHINESE.sub("", filled)))

    @property
    def daily_requests(self) -> int | None:
        """How many requests the lesson's conversations a day come to."""
        conversations, analysis = self.outline.conversations_a_day, self.analysis
        return conversations and round(conversations * len(analysis.verdicts) / len(analysis.sessions))

    def trials(self) -> list[Trial]:
        """The start, the solution and each wrong fix. Only the solution should meet the goal."""
        if (goal := self.outline.goal) is None:
            return []
        place = self.lesson.place / "goal"
        return [
            Trial(edits, at == 1, judge(goal, _simulate(self.analysis, edits, where)))
            for at, (edits, where) in enumerate([("", place), *trials(goal, place)])
        ]

    def _analysis(self, changes_at: Keys = ()) -> Analysis:
        return Analysis(play(load_scenario(self.lesson.source, changes_at)), paths=[str(self.lesson.path)])

    def _bills(self) -> Iterator[Simulation]:
        for at, bill in enumerate(self.outline.bills):
            place = self.lesson.place / "bills" / at
            analysis = self.analysis if bill.changes is None else self._analysis(place.keys)
            yield _simulate(analysis, bill.edits, place / "edits")


def _simulate(analysis: Analysis, edits: str, place: Place) -> Simulation:
    plan = plan_at(edits, place)
    try:
        return analysis.simulate(plan)
    except InputError as error:
        raise place.error(str(error), edits) from None
