"""The menu of edits, each with what it would add to the present plan's saving."""

import shlex
from collections.abc import Callable

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.widgets import OptionList, Static
from textual.worker import get_current_worker

from prefixscope.analysis import Analysis
from prefixscope.errors import InputError
from prefixscope.prompts.inert import inert_line
from prefixscope.reports.text import signed_saving
from prefixscope.screens.dialogs import Ask, Dialog
from prefixscope.whatif.offers import offers
from prefixscope.whatif.plan import Plan, parse_edits, with_edit
from prefixscope.whatif.simulation import Simulation
from prefixscope.widgets.paint import paint_of
from prefixscope.widgets.rows import fitted


class EditMenu(Dialog[Plan]):
    def __init__(self, analysis: Analysis, simulation: Simulation, section: str | None, index: int) -> None:
        super().__init__()
        self._analysis, self._simulation = analysis, simulation
        plan = simulation.plan
        self._choices: list[tuple[str, Plan]] = [
            (edit.describe() + " *" * (not edit.keeps_information), with_edit(plan, edit))
            for edit in offers(simulation, analysis.findings, section)
        ]
        self._choices += [(f"Take back: {edit.describe()}", plan[:at] + plan[at + 1 :]) for at, edit in enumerate(plan)]
        self._typed: list[tuple[str, Callable[[], Ask[Plan]]]] = [("Type an edit…", self._ask_for_flags)]
        if section:
            start = f"{section}@{index + 1}:"
            self._typed.append(
                (f"Change a word of {section}, from this request on… *", lambda: self._ask_for_words(start))
            )

    def compose(self) -> ComposeResult:
        with self.frame("Try an edit"):
            yield OptionList(
                *(self._label(name, "…") for name, _ in self._choices), *(self._label(n, "") for n, _ in self._typed)
            )
            yield Static("Figures are savings on this log.  * changes what the model sees", classes="hint")

    def on_mount(self) -> None:
        self._price()

    def _label(self, name: str, figure: str, gain: float = 0) -> Text:
        paint = paint_of(self)
        style = paint.good if gain > 0 else paint.bad if gain < 0 else paint.muted
        room = min(90, self.app.size.width * 96 // 100) - 7 - len(figure)
        return Text.assemble(fitted(inert_line(name), room), " ", (figure, style))

    @work(thread=True)
    def _price(self) -> None:
        for number, (name, plan) in enumerate(self._choices):
            if get_current_worker().is_cancelled:
                return
            try:
                run = self._analysis.simulate(plan)
            except InputError:
                figure, gain = "does not fit", 0.0
            else:
                dollars, tokens = run.beyond(self._simulation)
                figure = f"{signed_saving(dollars, tokens)}  {run.totals.hit_rate:>4.0%}"
                gain = run.gain - self._simulation.gain
                figure = figure if dollars or tokens else "no change"
            self.call_later(self._set_label, number, name, figure, gain)

    def _set_label(self, number: int, name: str, figure: str, gain: float) -> None:
        for options in self.query(OptionList):
            options.replace_option_prompt_at_index(number, self._label(name, figure, round(gain, 9)))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_index < len(self._choices):
            self.finish(self._choices[event.option_index][1])
        else:
            self.app.push_screen(self._typed[event.option_index - len(self._choices)][1](), self._typed_in)

    def _typed_in(self, plan: Plan | None) -> None:
        if plan is not None:
            self.call_later(self.finish, plan)

    def _with(self, line: str) -> Plan:
        plan = self._simulation.plan
        for edit in parse_edits(line):
            plan = with_edit(plan, edit)
        return self._analysis.simulate(plan).plan

    def _ask_for_flags(self) -> Ask[Plan]:
        hint = "As for prefixscope simulate: --move time:turn, --tool-order 'find,<unlisted-tools>', --lift TOOL"
        return Ask("Type an edit", hint, "--", self._with)

    def _ask_for_words(self, start: str) -> Ask[Plan]:
        hint = "The old text, then =>, then the new: patient=>friendly"
        return Ask("Change a word", hint, "", lambda words: self._with(shlex.join(("--edit", start + words))))
