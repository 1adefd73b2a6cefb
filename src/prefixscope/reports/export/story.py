"""What the card and the postmortem both tell: one request and one plan, in words that are safe to show."""

import re
from collections.abc import Collection
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from prefixscope.analysis import Analysis
from prefixscope.caches.call import Call
from prefixscope.caches.simulator import Totals
from prefixscope.diagnosis.advice import sentence, what_happened, what_to_do
from prefixscope.diagnosis.alignment import differences
from prefixscope.diagnosis.causes import Blame
from prefixscope.diagnosis.comparison import Cell, cells
from prefixscope.diagnosis.findings import Finding
from prefixscope.diagnosis.verdict import Verdict
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.inert import mask_private
from prefixscope.prompts.prompt import HISTORY, TOOLS
from prefixscope.reports.export.privacy import Privacy, masked_piece
from prefixscope.reports.export.quote import Quote, quote
from prefixscope.reports.text import waste
from prefixscope.reports.volume import monthly_amount
from prefixscope.samples import SAMPLES, sample_path
from prefixscope.whatif.plan import Plan, parse_plan
from prefixscope.whatif.simulation import Simulation
from prefixscope.words import capital, counted, listed, moment, money


class Span(NamedTuple):
    """A section's tokens in one request."""

    name: str
    start: int
    end: int
    moved: bool


class Break(NamedTuple):
    token: int
    first: bool
    """It is the request's first divergent token, rather than a change that hides behind that."""
    quote: Quote


def when(call: Call) -> str:
    return f"{moment(call.request.time)} UTC" if call.request.timed else ""


class Story:
    def __init__(
        self, analysis: Analysis, plan: Plan | None, index: int | None, redact: bool, daily_requests: int | None
    ) -> None:
        self.analysis = analysis
        self.privacy = Privacy(analysis, redact)
        self._daily_requests = daily_requests
        self.verdict = analysis.verdicts[analysis.costliest if index is None else index]
        self.finding: Finding | None = None
        self._blame: Blame | None = None
        if index is None and analysis.findings:
            self.finding = analysis.findings[0]
            self.verdict, self._blame = self._best_example(self.finding)
        elif self.verdict.is_break:
            blame = self._blame = self.verdict.blames[0]
            self.finding = next(f for f in analysis.findings if (f.cause, f.section) == (blame.cause, blame.section))
        self._whole_log = index is None
        self.blame = self._blame and self.privacy.blame(self._blame, self.verdict)
        self.simulation = analysis.simulate(plan) if plan else self._proposal()

    def _best_example(self, finding: Finding) -> tuple[Verdict, Blame]:
        """Where possible, a request in which no other cause comes first."""
        verdicts = (self.analysis.verdicts[number - 1] for number in finding.numbers)
        led = [v for v in verdicts if (v.blames[0].cause, v.blames[0].section) == (finding.cause, finding.section)]
        if not led or finding.worst.blames[0] is finding.blame:
            return finding.worst, finding.blame
        verdict = max(led, key=lambda verdict: verdict.blames[0].tokens)
        return verdict, verdict.blames[0]

    def _proposal(self) -> Simulation | None:
        if plan := self.analysis.best_plan():
            return self.analysis.simulate(plan)
        if not self.finding or self.finding.expected or not self.finding.fix:
            return None
        fixed = self.analysis.simulate(parse_plan(self.finding.fix))
        return fixed if fixed.gain > 0 else None

    def tokens(self, count: int) -> str:
        return self.analysis.about + counted(count, "token")

    def position(self, token: int) -> str:
        return f"{self.analysis.about}{token:,}" if token else "0"

    def loss(self, tokens: int, cost: float | None) -> str:
        """Wasted tokens, with what they came to where that is known."""
        known = self.analysis.prefill_seconds(tokens) if self.analysis.self_hosted else cost
        amount = waste(self.analysis, tokens, cost) + " of prefill" * self.analysis.self_hosted
        return self.tokens(tokens) if known is None else f"{amount} ({self.tokens(tokens)})"

    @property
    def source(self) -> str:
        analysis = self.analysis
        models = [self.privacy.model(model) for model, _ in analysis.tokens_by_model.most_common() if model]
        samples = set(map(sample_path, SAMPLES))
        files = [
            self.privacy.file(path) + " (synthetic)" * (Path(path).resolve() in samples) for path in analysis.paths
        ]
        requests, sessions = counted(len(analysis.verdicts), "request"), counted(len(analysis.sessions), "session")
        return " · ".join(filter(None, (listed(files, 1), requests, sessions, listed(models, 2))))

    @property
    def dates(self) -> str:
        times = [request.time for request in self.analysis.log.requests if request.timed]
        days = dict.fromkeys(moment(time, "%Y-%m-%d") for time in times[:1] + times[-1:])
        return " to ".join(days) or "undated log"

    @cached_property
    def broke(self) -> Break | None:
        """None where the prompt's text is not to blame, or is not in the log."""
        verdict, blame, tokenizer = self.verdict, self._blame, self.analysis.log.store.tokenizer
        divergence = verdict.divergence
        if not (blame and divergence and verdict.comparison and verdict.is_change(blame)):
            return None
        if first := blame == verdict.comparison.changes[0]:
            token, offset = divergence.token, divergence.offset
            before, after = mask_private(divergence.before), mask_private(divergence.after)
        else:
            offset = min(
                (found.characters.start for found in differences(tokenizer, blame.before, blame.after)), default=0
            )
            token = verdict.call.place(blame.size + tokenizer.count(blame.after[:offset]))
            before, after = masked_piece(blame.before, verdict.compared), masked_piece(blame.after, verdict.call)
        return Break(token, first, quote(before, after, offset, tokenizer, self.privacy.redact))

    @property
    def headline(self) -> str:
        number = self.verdict.call.request.number
        if self._whole_log and self.analysis.healthy:
            return (
                "The cache is healthy: nothing to fix"
                if self.analysis.predicted.read
                else "Nothing is read from the cache, and nothing is wasted"
            )
        if self.blame is None:
            return f"Request #{number} is a cold start" if self.verdict.blames else f"Request #{number} has no break"
        story = what_happened(self.blame)
        if self.broke:
            return f"The prefix broke at token {self.position(self.broke.token)}: {story}"
        story = re.sub("^it ", f"request #{number} ", story)
        # The panel below gives what the words have in brackets.
        return capital(story.partition(" (")[0] if self.blame.before and story.endswith(")") else story)

    @property
    def caption(self) -> str:
        verdict, finding = self.verdict, self.finding
        call = verdict.call
        if not (self.blame and finding):
            silent = replace(call, request=replace(call.request, provider_diagnosis=None))
            text = f"Request #{call.request.number}. {sentence(replace(verdict, call=silent))}"
            if not self.analysis.healthy:
                text += f" Other requests wasted {self.loss(self.analysis.wasted_tokens, self.analysis.wasted_cost)}."
            return text
        again = "paid for" if call.route.rules.hosted else "computed"
        text = f"Request #{call.request.number} {again} {self.tokens(verdict.wasted_tokens)} again."
        if finding.expected:
            return f"{text} {capital(what_happened(self.blame))}, which gives up the cache on purpose."
        text += (
            f" This cause struck {len(finding.numbers):,} of {counted(len(self.analysis.verdicts), 'request')}"
            f" and wasted {self.loss(finding.wasted_tokens, finding.wasted_cost)}."
        )
        others = [self.privacy.blame(blame, verdict) for blame in verdict.blames if blame is not self._blame]
        return text + (f" Also, {' and '.join(map(what_happened, others[:2]))}." if others else "")

    @property
    def advice(self) -> str:
        if self.blame:
            return what_to_do(self.blame)
        if self.analysis.healthy:
            return "Nothing needs fixing."
        costliest = self.analysis.findings[0]
        blame = self.privacy.blame(costliest.blame, costliest.worst)
        return f"In #{costliest.worst.call.request.number}, {what_happened(blame)}. {what_to_do(blame)}"

    @property
    def steps(self) -> list[str]:
        return [self.privacy.edit(edit).describe() for edit in self.simulation.plan] if self.simulation else []

    @property
    def warning(self) -> str | None:
        if self.simulation is None:
            return None
        return self.simulation.impossible or (
            "This plan changes what the model sees." if self.simulation.is_lossy else None
        )

    @property
    def monthly(self) -> str | None:
        """The plan's saving, or without one the waste, at the given traffic."""
        analysis, run, daily = self.analysis, self.simulation, self._daily_requests
        dollars, tokens = (run.saving, run.saved_tokens) if run else (analysis.wasted_cost, analysis.wasted_tokens)
        if not daily:
            return None
        if analysis.predicted.cost is None:
            dollars = None
        loses = (tokens if dollars is None else dollars) < 0
        amount = monthly_amount(analysis, dollars, tokens, daily, analysis.about)
        effect = f"costs {amount} more" if loses else f"{'saves' if run else 'wastes'} {amount}"
        return f"At {counted(daily, 'request')} a day: {effect} a month"

    def bill(self, totals: Totals) -> str:
        """Dollars, or where a price is missing the tokens that were not read."""
        return f"{totals.computed:,}" if self.analysis.predicted.cost is None else money(totals.cost)

    def spans(self, call: Call, moved: Collection[str] = ()) -> list[Span]:
        """The sections of a prompt in order. The history is one, apart from the newest copy of each that was moved."""
        found = cells(call.prompt.blocks) if call.request.logged else []
        newest = {cell.piece.section: cell.index for cell in found if cell.piece.section in moved}

        def name(cell: Cell) -> str:
            kind, section = cell.block.kind, cell.piece.section
            if kind in (Kind.TOOL, Kind.SYSTEM):
                return TOOLS if kind is Kind.TOOL else section or "system"
            return section if section and newest.get(section) == cell.index else HISTORY

        runs = [(section, list(run)) for section, run in groupby(found, name)]
        return [
            Span(self.privacy.section(section), call.place(run[0].start), call.place(run[-1].end), section in moved)
            for section, run in runs
        ]
