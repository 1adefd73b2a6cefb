"""The postmortem: impact, when it began, evidence, causes, the fix, and where each figure comes from."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from prefixscope.caches.call import Call
from prefixscope.caches.simulator import Totals
from prefixscope.diagnosis.advice import signed_evidence, what_happened, what_to_do
from prefixscope.diagnosis.findings import Finding
from prefixscope.reports.export.card import draw_card
from prefixscope.reports.export.curve import draw_curve
from prefixscope.reports.export.document import Bullets, Code, Heading, Paragraph, Part, Picture, Table
from prefixscope.reports.export.privacy import HIDDEN
from prefixscope.reports.export.story import Story, when
from prefixscope.reports.text import expense, outcome, saving, waste
from prefixscope.reports.trends import largest_step, source_of
from prefixscope.whatif.search import steps_of
from prefixscope.words import counted, listed, money, percent

PICTURE_NAMES = _CARD, _CURVE = "card", "curve"
_MOST_ROWS, _MOST_TOLD = 20, 5
_SHORTEST_GOOD_STRETCH = 3


def postmortem(story: Story) -> list[Part]:
    headline = story.headline
    return [
        Heading(1, f"Prompt cache {'review' if story.analysis.healthy else 'postmortem'}: {story.dates}"),
        Paragraph(story.source),
        Paragraph(f"{headline}. {story.advice}", strong=True),
        *_impact(story),
        *_beginning(story),
        Heading(2, "Evidence"),
        Picture(_CARD, headline, partial(draw_card, story)),
        Paragraph(story.caption),
        *_causes(story),
        *_fix(story),
        *_sources(story),
    ]


def _totals(story: Story, rows: Sequence[tuple[str, Totals]]) -> Table:
    analysis = story.analysis
    table = [
        [
            "Whole log",
            "Requests",
            "Hit rate",
            "Tokens read",
            "Tokens written",
            "Computed" if analysis.self_hosted else "Input cost",
        ]
    ]
    for name, totals in rows:
        written = "unknown" if totals.write is None else f"{totals.write:,}"
        figures = (f"{totals.requests:,}", percent(totals.hit_rate), f"{totals.read:,}", written)
        table.append([name, *figures, expense(analysis, totals)])
    return Table(table)


def _impact(story: Story) -> Iterator[Part]:
    analysis = story.analysis
    yield Heading(2, "Impact")
    if broken := [verdict.call.request for verdict in analysis.verdicts if verdict.is_break]:
        sessions = len({analysis.session_of(request.index) for request in broken})
        text = (
            f"Of {counted(len(analysis.verdicts), 'request')}, {len(broken):,} in {counted(sessions, 'session')}"
            " did not reuse what had been sent before."
            f" That wasted {story.loss(analysis.wasted_tokens, analysis.wasted_cost)}."
        )
        services = [story.privacy.name("service", name) for name in dict.fromkeys(r.service for r in broken) if name]
        yield Paragraph(text + f" Services affected: {listed(services, 5)}." * bool(services))
    else:
        yield Paragraph("No request lost a prefix that the cache could have served.")
    reported = [("Reported", analysis.reported)] * bool(analysis.reported.requests)
    yield _totals(story, [*reported, ("Predicted", analysis.predicted)])
    if story.monthly and not story.simulation:
        yield Paragraph(f"{story.monthly}.")


def _request(call: Call) -> str:
    return f"request #{call.request.number}" + f" ({when(call)})" * call.request.timed


def _name(story: Story, finding: Finding) -> str:
    return replace(finding.blame, section=finding.section and story.privacy.section(finding.section)).name


def _beginning(story: Story) -> Iterator[Part]:
    analysis, finding = story.analysis, story.finding
    calls = analysis.as_sent.calls
    yield Heading(2, "When it began" if finding and not finding.expected else "Over time")
    if finding:
        first, last = finding.numbers[0] - 1, finding.numbers[-1] - 1
        text = f"The cause {_name(story, finding)} was first seen in {_request(calls[first])}"
        text += f", and last in {_request(calls[last])}." if last > first else "; it did not happen again."
        if sum(verdict.compared is not None for verdict in analysis.verdicts[:first]) < _SHORTEST_GOOD_STRETCH:
            text += " That is at the start of the log, so it may have begun earlier."
        else:
            source = source_of(analysis)
            add = Totals.add_reported if source == "reported" else Totals.add_predicted
            before, after = (add(Totals(), part) for part in (calls[:first], calls[first:]))
            if before.input and after.input:
                text += f" The {source} hit rate was {percent(before.hit_rate)} until then,"
                text += f" and {percent(after.hit_rate)} from then on."
        yield Paragraph(text)
    if step := largest_step(analysis):

        def amount(cost: float) -> str:
            return money(cost) if step.dollars else f"{cost:,.0f} computed tokens"

        factor = max(step.parts, key=lambda name: abs(step.parts[name]))
        yield Paragraph(
            f"The largest lasting change in cost came at {_request(calls[step.after.first])}: from"
            f" {amount(step.before.cost)} to {amount(step.after.cost)} per {step.period}."
            f" Its largest factor was {factor}."
        )
    yield Picture(_CURVE, "The hit rate over time", partial(draw_curve, story))


def _causes(story: Story) -> Iterator[Part]:
    analysis, privacy = story.analysis, story.privacy
    findings = analysis.findings
    if not findings:
        return

    def name(rank: int, finding: Finding) -> str:
        return f"{rank}. {_name(story, finding)}{' (expected)' * finding.expected}"

    yield Heading(2, "Causes by cost")
    rows = [["Cause", "Requests", "Wasted tokens", "Prefill time" if analysis.self_hosted else "Cost"]]
    for rank, finding in enumerate(findings[:_MOST_ROWS], 1):
        tokens = finding.wasted_tokens
        figures = (
            f"{len(finding.numbers):,}",
            f"{analysis.about}{tokens:,}",
            waste(analysis, tokens, finding.wasted_cost),
        )
        rows.append([name(rank, finding), *figures])
    yield Table(rows)
    if more := len(findings[_MOST_ROWS:]):
        yield Paragraph(f"Left out: {counted(more, 'smaller finding')}, which prefixscope report --json lists.")
    for rank, finding in enumerate(findings[:_MOST_TOLD], 1):
        worst = finding.worst
        blame, request = privacy.blame(finding.blame, worst), worst.call.request
        against = f", compared with #{worst.compared.request.number}" if worst.compared else ""
        yield Heading(3, name(rank, finding))
        told = what_happened(blame)
        yield Paragraph(f"In request #{request.number}{against}, {told}. {what_to_do(blame)}")
        if any(text != HIDDEN and text not in told for text in (blame.before, blame.after)):
            yield Code("diff", signed_evidence(blame.before, blame.after))
        if request.provider_diagnosis and not privacy.redact:
            yield Paragraph(f"The provider says: {privacy.text(request.provider_diagnosis)[:80]}")


def _fix(story: Story) -> Iterator[Part]:
    analysis, run = story.analysis, story.simulation
    yield Heading(2, "The fix")
    if run is None:
        yield Paragraph(f"{story.advice} No edit of the prompts was found that saves anything on this log.")
        return
    if story.warning:
        yield Paragraph(story.warning, strong=True)
    rows = [["Edit", "Saves", "Saved so far", "Hit rate"]]
    for number, (words, step) in enumerate(zip(story.steps, steps_of(analysis.workbench, run.plan), strict=True), 1):
        own, so_far = (
            saving(analysis, step.own_saving, step.own_tokens),
            saving(analysis, step.saving, step.saved_tokens),
        )
        rows.append([f"{number}. {words}", own, so_far, percent(step.hit_rate)])
    yield Table(rows)
    yield _totals(story, [("Before (predicted)", analysis.predicted), ("After (what-if)", run.totals)])
    yield Paragraph(f"{outcome(analysis, run)} on this log." + f" {story.monthly}." * bool(story.monthly), strong=True)
    yield from (Paragraph(note) for note in story.privacy.notes(run) if note != story.warning)
    yield Paragraph(
        "To repeat the simulation, "
        + ("with the real names put back:" if story.privacy.redact else "in the log's folder:")
    )
    yield Code("sh", [story.privacy.command(run.plan)])


def _sources(story: Story) -> Iterator[Part]:
    analysis = story.analysis
    judged = analysis.reported.requests
    items = [
        f"Reported: what the provider's usage says, for {judged:,} of {counted(len(analysis.verdicts), 'request')}."
        f" There it decides how much was read and wasted. The predicted read agrees with it on {analysis.agreeing:,}."
        if judged
        else "Reported: nothing. The log has no usage that says what was read, so all figures here are predictions.",
        f"Predicted: the requests, replayed through these cache rules: {', '.join(analysis.rule_names)}.",
    ]
    if story.simulation:
        items.append(
            "What-if: the same replay after the edits. A saving is what-if against predicted, not a measurement."
        )
    if analysis.predicted.cost is not None:
        items.append(
            "Costs are worked out from token counts and prices, and cover input only. They are not an invoice."
        )
    if analysis.log.skipped:
        items.append(f"Left out: {counted(len(analysis.log.skipped), 'record')} that could not be used.")
    items += story.privacy.notices()
    items.append(
        "All prompt text is hidden, and names are replaced by numbers."
        if story.privacy.redact
        else "Credentials, e-mail addresses and home paths are masked where they were recognised."
    )
    yield Heading(2, "What is reported and what is estimated")
    yield Bullets(items)
