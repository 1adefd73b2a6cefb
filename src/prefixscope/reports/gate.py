"""The gate for CI: is this log's use of the cache acceptable?"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from prefixscope.analysis import Analysis, Source, analyze
from prefixscope.diagnosis.advice import signed_evidence, what_happened, what_to_do
from prefixscope.diagnosis.causes import Cause
from prefixscope.diagnosis.findings import Finding
from prefixscope.prompts.inert import inert_line
from prefixscope.reports.gate_baseline import Change, changes_against
from prefixscope.reports.gate_policy import ANY_SECTION, Policy, load_policy
from prefixscope.reports.notices import notices
from prefixscope.reports.text import command_for, log_name, title, waste
from prefixscope.reports.trends import source_of
from prefixscope.words import UNKNOWN, counted, money, percent

_MOST_SHOWN = 10


class Result(Struct):
    """One line of the gate's report, and what explains it."""

    status: str
    """FAIL, ok or note."""
    text: str
    details: list[str] = []


class Gate(Struct):
    title: str
    results: list[Result]

    @property
    def failures(self) -> list[str]:
        return [result.text for result in self.results if result.status == "FAIL"]

    def __bool__(self) -> bool:
        return not self.failures

    def __str__(self) -> str:
        lines = [self.title, ""]
        for result in self.results:
            lines += [f"{result.status:5} {result.text}", *(f"      {line}".rstrip() for line in result.details)]
        return "\n".join([*lines, "", "Passed." if self else f"Failed: {counted(len(self.failures), 'problem')}."])


def assert_cache_friendly(
    logs: Source | Iterable[Source],
    *,
    min_hit_rate: float | None = None,
    baseline: Source | None = None,
    config: Source | None = None,
    **options: Any,
) -> None:
    """`prefixscope check` for a test: raises AssertionError with its report. `options` are those of `analyze`."""
    __tracebackhide__ = True
    policy, origin = load_policy(config, {"min-hit-rate": min_hit_rate})
    before = None if baseline is None else analyze(baseline, **options)
    if not (gate := check(analyze(logs, **options), policy, before, origin)):
        raise AssertionError(str(gate))


def check(analysis: Analysis, policy: Policy, baseline: Analysis | None = None, origin: Path | None = None) -> Gate:
    """`origin` is the file that the policy came from."""
    results = [*_coverage(analysis, policy, baseline), *_hit_rate(analysis, policy), *_breaks(analysis, policy)]
    if baseline:
        results += _against(baseline, analysis, policy)
    for entry in policy.allow:
        if not any(entry.covers(finding.cause, finding.section) for finding in analysis.findings):
            name = inert_line(entry.cause + f" in {entry.section}" * bool(entry.section))
            results.append(Result("note", f"The allowance for {name} matched no break in this log."))
    results += (Result("note", notice) for notice in notices(analysis))
    return Gate(title(analysis) + f"\nSettings: {inert_line(str(origin))}" * bool(origin), results)


def _judged(analysis: Analysis) -> int:
    return sum(verdict.compared is not None and verdict.call.route.caches for verdict in analysis.verdicts)


def _coverage(analysis: Analysis, policy: Policy, baseline: Analysis | None) -> Iterator[Result]:
    if not _judged(analysis) and baseline is None:
        cached = any(route.caches for route in analysis.log.routes.values())
        why = "no request has an earlier one that it could reuse" if cached else "no request went to a prompt cache"
        advice = "Record at least two turns of a conversation, or two that share an opening."
        yield Result("FAIL", f"Nothing to judge: {why}.", [advice] * cached)
    for log in filter(None, (analysis, baseline)):
        lost = [record for record in log.log.skipped if not record.harmless] + log.log.damaged
        if lost:
            text = f"{counted(len(lost), 'record')} of {log_name(log)} could not be read, and may hide a break."
            details = [inert_line(f"{record.origin}: {record.reason}") for record in lost[:3]]
            if len(lost) > policy.max_skipped:
                yield Result("FAIL", text, [*details, f"To accept that, pass --max-skipped {len(lost)}."])
            else:
                yield Result("note", text)


def _hit_rate(analysis: Analysis, policy: Policy) -> Iterator[Result]:
    source, least = source_of(analysis), policy.min_hit_rate
    rate = (analysis.reported if source == "reported" else analysis.predicted).hit_rate
    if least is None:
        yield Result("note", f"The {source} hit rate is {percent(rate)}; no minimum is set.")
        return
    digits = next((digits for digits in range(1, 7) if f"{rate:.{digits}%}" != f"{least:.{digits}%}"), 1)
    status, relation = ("FAIL", "under") if rate < least else ("ok", "which meets")
    yield Result(status, f"The {source} hit rate is {rate:.{digits}%}, {relation} the minimum of {least * 100:g}%.")


def _breaks(analysis: Analysis, policy: Policy) -> Iterator[Result]:
    refused = 0
    for finding in analysis.findings:
        name = f"{finding.blame.name} · {counted(len(finding.numbers), 'request')}"
        if finding.expected:
            yield Result("ok", f"{name} · a compaction, which is expected")
        elif entry := next((entry for entry in policy.allow if entry.covers(finding.cause, finding.section)), None):
            yield Result("ok", f"{name} · allowed: {inert_line(entry.reason)}")
        else:
            refused += 1
            tokens = finding.wasted_tokens
            text = f"{name} · {analysis.about}{tokens:,} tokens · {waste(analysis, tokens, finding.wasted_cost)}"
            yield Result("FAIL", text, list(_explanation(analysis, finding)) if refused <= _MOST_SHOWN else [])
    if not refused and (judged := _judged(analysis)):
        other = " other" * bool(analysis.findings)
        yield Result("ok", f"No{other} break in the {counted(judged, 'request')} that could reuse an earlier one.")


def _explanation(analysis: Analysis, finding: Finding) -> Iterator[str]:
    blame = finding.blame
    yield f"In #{finding.worst.call.request.number}, {what_happened(blame)}. {what_to_do(blame)}"
    yield from signed_evidence(blame.before, blame.after)
    if finding.fix:
        yield f"Try: {command_for(analysis, finding.fix)}"
    yield from ("Or accept it in pyproject.toml, with your reason:", "  [[tool.prefixscope.allow]]")
    yield f'  cause = "{finding.cause}"'
    if finding.section:
        yield f"  section = {json.dumps(inert_line(finding.section), ensure_ascii=False)}"
    yield '  reason = ""'


def _against(baseline: Analysis, analysis: Analysis, policy: Policy) -> Iterator[Result]:
    for log in (baseline, analysis):
        if not any(request.logged for request in log.log.requests):
            yield Result("FAIL", f"Nothing to compare with the baseline: {log_name(log)} does not show its prompts.")
            return
    declared = {entry.section or "" for entry in policy.allow if entry.cause == Cause.VOLATILE_VALUE} - {ANY_SECTION}
    changes = changes_against(baseline, analysis, declared)
    if changes:
        yield Result("FAIL", "The prefix changed against the baseline.", list(_changed(analysis, changes)))
    else:
        yield Result("ok", f"The prefix is the same as in {log_name(baseline)}.")
    yield Result("note", f"Predicted for the baseline: {_running(baseline)}. Now: {_running(analysis)}.")


def _changed(analysis: Analysis, changes: list[Change]) -> Iterator[str]:
    for change in changes[:_MOST_SHOWN]:
        where = f" in {inert_line(change.section)}" if change.section else ""
        yield f"{change.cause}{where}, from about token {change.token:,} of #{change.call.request.number}:"
        yield from (f"  {side}" for side in signed_evidence(change.before, change.after))
    if more := len(changes[_MOST_SHOWN:]):
        yield f"And {counted(more, 'more change')}."
    worst = max(changes, key=lambda change: change.lost_tokens)
    cost = waste(analysis, worst.lost_tokens, worst.cost)
    yield (
        f"Cost of the change: a running conversation like #{worst.call.request.number} loses "
        f"{analysis.about}{worst.lost_tokens:,} cached tokens once{f' ({cost})' * (cost != UNKNOWN)}."
    )
    yield "If the change is intended, make this log the baseline."


def _running(analysis: Analysis) -> str:
    totals = analysis.predicted
    if totals.cost is None:
        each = f"{totals.computed // totals.requests:,} tokens computed a request"
    else:
        each = f"{money(totals.cost / totals.requests * 1_000)} for 1,000 requests"
    return f"hit rate {percent(totals.hit_rate)}, {each}"
