"""The findings by cost, with the evidence and the fix for each."""

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message

from prefixscope.analysis import Analysis
from prefixscope.diagnosis.advice import evidence, what_happened, what_to_do
from prefixscope.diagnosis.findings import Finding
from prefixscope.diagnosis.side_by_side import State
from prefixscope.prompts.inert import brief, inert_line
from prefixscope.reports import text as report
from prefixscope.reports.notices import notices, record_faults
from prefixscope.reports.states import shares
from prefixscope.screens.view import ChangePlan, ShowRequest, View
from prefixscope.whatif.plan import parse_plan, with_edit
from prefixscope.whatif.simulation import Simulation
from prefixscope.widgets.labels import Drawn
from prefixscope.widgets.paint import Paint, paint_of
from prefixscope.widgets.rows import RowList, fitted
from prefixscope.words import counted, percent


class FindingList(RowList):
    @dataclass
    class Moved(Message):
        chosen: bool = False

    analysis: Analysis | None = None
    findings: tuple[Finding, ...] = ()

    def moved(self) -> None:
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if 0 <= (row := self.row_at(event.screen_y)) < self.count:
            self.post_message(self.Moved(chosen=row == self.cursor))
            self.put_cursor(row)

    def draw(self, row: int, width: int) -> Text:
        assert self.analysis is not None
        paint, finding = paint_of(self), self.findings[row]
        style = paint.muted if finding.expected else paint.states[State.WASTED_TAIL]
        cost = report.waste(self.analysis, finding.wasted_tokens, finding.wasted_cost)
        figures = f"{counted(len(finding.numbers), 'request'):>15} {finding.wasted_tokens:>13,} tokens"
        name = fitted(finding.blame.name + " (expected)" * finding.expected, min(44, width - 51))
        line = Text.assemble(
            ("▸" if row == self.cursor else " ", paint.accent), name, (figures, paint.muted), (f"{cost:>11}  ", style)
        )
        rest = self.analysis.wasted_tokens - finding.wasted_tokens
        if (room := width - line.cell_len - 1) > 4:
            line.append("▒" * shares((finding.wasted_tokens, rest), room)[0], style)
        return line


class FindingsView(View):
    DEFAULT_CSS = """
    FindingsView {
        FindingList { height: auto; min-height: 3; max-height: 40%; }
        VerticalScroll {
            border: round $border-blurred; padding: 0 1; scrollbar-size-vertical: 1;
            &:focus { border: round $primary; }
        }
        Drawn { height: auto; margin-bottom: 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "jump", "Go to the token"),
        Binding("a", "apply", "Apply the fix"),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._list = FindingList()
        self._list.border_title = "Findings by cost, in the log as it was sent"
        self._simulation: Simulation | None = None

    def compose(self) -> ComposeResult:
        yield self._list
        with VerticalScroll():
            yield Drawn(id="detail")
            yield Drawn(id="sources")

    def enter(self) -> None:
        self._list.focus()

    def show(self, analysis: Analysis, simulation: Simulation) -> None:
        self._simulation = simulation
        self._list.analysis, self._list.findings = analysis, tuple(analysis.findings)
        self._list.set_count(len(analysis.findings))
        self.query_one("#sources", Drawn).draw(lambda paint, _: _sources(analysis, paint))
        self._describe()

    @property
    def _finding(self) -> Finding | None:
        return self._list.findings[self._list.cursor] if self._list.findings else None

    def on_finding_list_moved(self, event: FindingList.Moved) -> None:
        self.action_jump() if event.chosen else self._describe()

    def _describe(self, outcome: str = "", of: Finding | None = None) -> None:
        analysis, finding = self._list.analysis, self._finding
        if analysis and of in (None, finding):
            self.query_one("#detail", Drawn).draw(
                lambda paint, width: _detail(analysis, finding, outcome, paint, width)
            )
            if finding and finding.fix and not outcome:
                self._try_fix(analysis, finding)

    @work(thread=True, exclusive=True)
    def _try_fix(self, analysis: Analysis, finding: Finding) -> None:
        self.call_later(self._describe, report.outcome(analysis, analysis.simulate(finding.fix)), finding)

    def action_jump(self) -> None:
        if finding := self._finding:
            self.post_message(ShowRequest(finding.worst.call.request.index))

    def action_apply(self) -> None:
        if (finding := self._finding) and finding.fix and self._simulation:
            plan = self._simulation.plan
            for edit in parse_plan(finding.fix):
                plan = with_edit(plan, edit)
            self.post_message(ChangePlan(plan))
        else:
            self.notify("No edit of the prompts helps here.")


def _detail(analysis: Analysis, finding: Finding | None, outcome: str, paint: Paint, width: int) -> Text:
    if finding is None:
        return Text("Healthy: nothing to fix.", paint.good)
    worst, blame = finding.worst, finding.blame
    before, after = evidence(blame.before, blame.after, width=max(30, min(140, width - 10)))
    against = f" against #{worst.compared.request.number}" if worst.compared else ""
    lines = [
        Text(f"In #{worst.call.request.number}{against}, {what_happened(blame)}.", paint.strong),
        Text.assemble(("before  ", paint.muted), (before or "(nothing)", paint.warning)),
        Text.assemble(("after   ", paint.muted), (after or "(nothing)", paint.states[State.NEW])),
    ]
    if diagnosis := worst.call.request.provider_diagnosis:
        lines.append(Text(f"The provider says: {brief(diagnosis, 80)}", paint.plain))
    lines += [Text(), Text(what_to_do(blame), paint.accent)]
    if finding.fix:
        alone = f"  ·  alone: {outcome[0].lower()}{outcome[1:]}" if outcome else ""
        alone += "; other causes block the same requests" * bool(alone and len(worst.causes) > 1)
        lines.append(Text.assemble((inert_line(" ".join(finding.fix)), paint.plain), (alone, paint.muted)))
    return Text("\n").join(lines)


def _sources(analysis: Analysis, paint: Paint) -> Text:
    reported = analysis.reported
    rows = [("Predicted", analysis.predicted), *([("Reported", reported)] if reported.requests else [])]
    heading, *table = report.table(analysis, rows)
    lines = [Text(heading, paint.muted), *(Text(line, paint.plain) for line in table)]
    if reported.requests:
        share = percent(analysis.agreeing / reported.requests)
        lines.append(
            Text(
                f"They agree on {analysis.agreeing:,} of {counted(reported.requests, 'request')} ({share}).",
                paint.plain,
            )
        )
    lines += [Text(), *(Text(line, paint.warning) for line in record_faults(analysis))]
    return Text("\n").join([*lines, *(Text(line, paint.muted) for line in notices(analysis))])
