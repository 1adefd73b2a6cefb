"""The text of `report`, `diff` and `simulate`. Log text in it is inert."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import fill

from prefixscope.analysis import SCHEMA, Analysis
from prefixscope.caches.simulator import Totals
from prefixscope.diagnosis.advice import sentence, signed_evidence, what_happened, what_to_do
from prefixscope.diagnosis.findings import Finding, total_cost
from prefixscope.diagnosis.side_by_side import State
from prefixscope.diagnosis.verdict import Verdict
from prefixscope.prompts.inert import brief, inert_line
from prefixscope.reports.notices import notices
from prefixscope.reports.states import GLYPHS, STATE_NAMES, bar
from prefixscope.whatif.plan import Plan, arguments_of
from prefixscope.whatif.search import Step
from prefixscope.whatif.simulation import Simulation
from prefixscope.words import counted, listed, moment, money, percent, seconds

_WIDTH = 100
_MOST_FINDINGS = 20


def log_name(analysis: Analysis) -> str:
    names = ["stdin" if path == "-" else Path(path).resolve().name for path in analysis.paths] or ["log"]
    return inert_line(listed(names, 1))


def title(analysis: Analysis) -> str:
    shown = listed([brief(model, 48) for model, _ in analysis.tokens_by_model.most_common()], 2)
    requests, sessions = counted(len(analysis.verdicts), "request"), counted(len(analysis.sessions), "session")
    return " · ".join((log_name(analysis), requests, sessions, shown))


def expense(analysis: Analysis, totals: Totals, short: bool = False) -> str:
    """Dollars, or for one's own server the tokens computed and the time that takes."""
    if not analysis.self_hosted:
        return money(totals.cost)
    computed = totals.computed
    time = analysis.prefill_seconds(computed)
    return f"{computed:,}" if short else f"{computed:,} tokens" + f" in {seconds(time)}" * (time is not None)


def waste(analysis: Analysis, tokens: int, cost: float | None) -> str:
    """What wasted tokens came to: dollars, or prefill time on one's own server."""
    return seconds(analysis.prefill_seconds(tokens)) if analysis.self_hosted else money(cost)


def saving(analysis: Analysis, dollars: float | None, tokens: int) -> str:
    if dollars is not None:
        return money(dollars)
    time = analysis.prefill_seconds(tokens) if analysis.self_hosted else None
    return f"{tokens:,} tokens" + f" ({seconds(time)})" * (time is not None)


def signed_saving(dollars: float | None, tokens: int) -> str:
    """Short, and with a minus where the edit costs more."""
    return money(dollars) if dollars is not None else f"{tokens:,} tok"


def command_for(analysis: Analysis, plan: Plan | Sequence[str]) -> str:
    """The `simulate` command for a plan, or for a fix's arguments, ready for a POSIX shell."""
    edits = [word for item in plan for word in ([item] if isinstance(item, str) else arguments_of((item,)))]
    paths = [f"./{path}" if path.startswith("-") and path != "-" else path for path in analysis.paths]
    return inert_line(shlex.join(["prefixscope", "simulate", *paths, *analysis.options, *edits]))


def _wrapped(text: str, indent: str = "") -> str:
    return fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def table(analysis: Analysis, rows: Sequence[tuple[str, Totals]]) -> Iterator[str]:
    last = "computed" if analysis.self_hosted else "input cost"
    yield f"{'':10}{'hit rate':>9}{'read':>15}{'written':>15}   {last}"
    for name, totals in rows:
        write = "unknown" if totals.write is None else f"{totals.write:,}"
        yield f"{name:10}{percent(totals.hit_rate):>9}{totals.read:>15,}{write:>15}   {expense(analysis, totals)}"


def report_lines(analysis: Analysis) -> Iterator[str]:
    predicted, reported, about = analysis.predicted, analysis.reported, analysis.about
    yield title(analysis)
    skipped = f" · {counted(len(analysis.log.skipped), 'record')} skipped" * bool(analysis.log.skipped)
    yield f"{about}{predicted.input:,} input tokens · rules: {', '.join(analysis.rule_names)}{skipped}"
    yield ""
    yield from table(analysis, [("Predicted", predicted), *([("Reported", reported)] if reported.requests else [])])
    if reported.requests:
        share = percent(analysis.agreeing / reported.requests)
        judged = counted(reported.requests, "request")
        yield f"Predicted and reported reads agree on {analysis.agreeing:,} of {judged} ({share})."
    if output := total_cost(call.output_cost for call in analysis.as_sent.calls):
        yield f"Output cost another {money(output)}."
    yield ""
    if analysis.healthy:
        yield "Healthy: nothing to fix."
    else:
        tokens = analysis.wasted_tokens
        yield f"Wasted: {about}{tokens:,} tokens, {waste(analysis, tokens, analysis.wasted_cost)}"
    for rank, finding in enumerate(analysis.findings[:_MOST_FINDINGS], 1):
        yield ""
        yield from _finding_lines(analysis, rank, finding)
    if more := len(analysis.findings[_MOST_FINDINGS:]):
        yield f"\n{counted(more, 'smaller finding')} are in report --json."
    for at, notice in enumerate(notices(analysis)):
        yield "\n" * (not at) + notice


def _finding_lines(analysis: Analysis, rank: int, finding: Finding) -> Iterator[str]:
    blame, worst = finding.blame, finding.worst
    figures = (
        f"{counted(len(finding.numbers), 'request')} · {analysis.about}{finding.wasted_tokens:,} tokens · "
        f"{waste(analysis, finding.wasted_tokens, finding.wasted_cost)}"
    )
    yield f"{rank}. {finding.blame.name}{' (expected)' * finding.expected} · {figures}"
    against = f" against #{worst.compared.request.number}" if worst.compared else ""
    yield _wrapped(f"In #{worst.call.request.number}{against}, {what_happened(blame)}.", "   ")
    yield from (f"   {line}" for line in signed_evidence(blame.before, blame.after))
    if diagnosis := worst.call.request.provider_diagnosis:
        yield f"   The provider says: {brief(diagnosis, 80)}"
    yield _wrapped(what_to_do(blame), "   ")
    if finding.fix and not finding.expected:
        yield f"   Try: {command_for(analysis, finding.fix)}"


def diff_lines(analysis: Analysis, verdict: Verdict) -> Iterator[str]:
    about = analysis.about
    for sign, call in (("-", verdict.compared), ("+", verdict.call)):
        if call:
            request = call.request
            when = [f"{moment(request.time)} UTC"] if request.timed else []
            facts = (f"#{request.number}", *when, analysis.session_of(request.index), f"{about}{call.total:,} tokens")
            yield f"{sign} {' · '.join(facts)} · {brief(call.prompt.setup.model, 48)}"
    yield ""
    yield bar(verdict.states, 72)
    states = (f"{GLYPHS[state]} {STATE_NAMES[state]} {verdict.states[state]:,}" for state in State)
    yield "   ".join(states) + f"   ({'reported' if verdict.reported else 'predicted'})"
    yield ""
    if divergence := verdict.divergence:
        yield f"First divergent token: {about}{divergence.token:,}, in {inert_line(divergence.section)}"
        yield from (f"  {line}" for line in signed_evidence(divergence.before, divergence.after, divergence.offset))
        yield ""
    for blame in verdict.blames if verdict.is_break else ():
        yield f"{blame.name}: {about}{blame.tokens:,} tokens, {waste(analysis, blame.tokens, blame.cost)}"
    yield _wrapped(sentence(verdict))


def simulate_lines(analysis: Analysis, simulation: Simulation, steps: Sequence[Step]) -> Iterator[str]:
    yield title(analysis)
    yield ""
    for number, step in enumerate(steps, 1):
        changes = "" if step.edit.keeps_information else " (changes what the model sees)"
        yield f"{number}. {inert_line(step.edit.describe())}{changes}"
        own, so_far = (
            saving(analysis, *pair) for pair in ((step.own_saving, step.own_tokens), (step.saving, step.saved_tokens))
        )
        flags = inert_line(shlex.join(step.edit.arguments))
        yield f"   {flags} · saves {own} · so far {so_far} · hit rate {percent(step.hit_rate)}"
    yield from [""] * bool(steps)
    yield from table(analysis, [("Before", analysis.predicted), ("After", simulation.totals)])
    yield ""
    yield outcome(analysis, simulation) + "."
    yield from map(inert_line, simulation.notes)


def offer_lines(analysis: Analysis, offers: Sequence[Simulation]) -> Iterator[str]:
    if offers:
        yield "\nThese change what the model sees. Each alone, on the log as it was sent:"
    for offer in offers:
        edit = offer.plan[0]
        yield inert_line(f"   {shlex.join(edit.arguments)} · {edit.describe()} · {outcome(analysis, offer).lower()}")


def outcome(analysis: Analysis, simulation: Simulation) -> str:
    dollars, tokens, before = simulation.saving, simulation.saved_tokens, analysis.predicted
    amount = simulation.gain
    if not amount:
        return "Saves nothing"
    whole = before.computed if dollars is None else before.cost
    text = (
        f"{saving(analysis, dollars and abs(dollars), abs(tokens))} ({percent(abs(amount) / whole if whole else None)})"
    )
    return f"Saves {text}" if amount > 0 else f"Costs {text} more"


def simulation_dict(simulation: Simulation, steps: Sequence[Step]) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "plan": arguments_of(simulation.plan),
        "before": simulation.as_sent.totals.to_dict(),
        "after": simulation.totals.to_dict(),
        "saved_usd": simulation.saving,
        "saved_tokens": simulation.saved_tokens,
        "possible": simulation.impossible is None,
        "steps": [
            {
                "edit": list(step.edit.arguments),
                "saved_usd": step.own_saving,
                "running_saved_usd": step.saving,
                "hit_rate": step.hit_rate,
                "keeps_information": step.edit.keeps_information,
            }
            for step in steps
        ],
        "notes": [inert_line(note) for note in simulation.notes],
    }
