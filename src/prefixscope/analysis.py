"""`analyze()`: the one door to a log's figures, for the screen, the commands and other programs."""

import os
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from prefixscope.caches.routes import Routes
from prefixscope.caches.rules import Rulebook
from prefixscope.caches.simulator import Totals
from prefixscope.diagnosis.advice import evidence, what_happened, what_to_do
from prefixscope.diagnosis.findings import Finding, Findings, total_cost
from prefixscope.diagnosis.lineage import Lineage
from prefixscope.diagnosis.sessions import Sessions
from prefixscope.diagnosis.timing import Prefill
from prefixscope.diagnosis.verdict import Verdict, agrees
from prefixscope.errors import InputError
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.reader import read_exchanges
from prefixscope.memory import collector_paused
from prefixscope.prompts.inert import inert_line
from prefixscope.prompts.tokens import O200k, Tokenizer
from prefixscope.traffic.log import Log
from prefixscope.whatif.edit import Bench, Edit, Progress, carry_on
from prefixscope.whatif.fixes import fix_for
from prefixscope.whatif.plan import Plan, arguments_of, parse_plan
from prefixscope.whatif.search import best_plan
from prefixscope.whatif.simulation import Simulation, Workbench

SCHEMA = 1
Source: TypeAlias = str | os.PathLike[str]


def analyze(
    path_or_paths: Source | Iterable[Source],
    rules: str | None = None,
    *,
    tokenizer: str | None = None,
    settings: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> "Analysis":
    """Read and diagnose logs. Raises InputError where they cannot be used.

    `rules` names the rule set for every request, `tokenizer` a Hugging Face model or folder, `settings` a TOML file.
    `progress` is called with the bytes read and the total; it may raise to cancel.
    """
    sources = [path_or_paths] if isinstance(path_or_paths, str | os.PathLike) else path_or_paths
    paths = [os.fspath(source) for source in sources]
    return Analysis(read_exchanges(paths, progress), rules, tokenizer=tokenizer, settings=settings, paths=paths)


class Analysis:
    """A log's predicted and reported figures, its findings, and what-ifs on it."""

    def __init__(
        self,
        records: Iterable[Exchange | Skipped],
        rules: str | None = None,
        *,
        tokenizer: str | None = None,
        settings: str | Path | None = None,
        paths: Sequence[str] = (),
    ) -> None:
        self.paths = list(paths)
        given = {"--rules": rules, "--tokenizer": tokenizer, "--settings": settings}
        self.options = [word for flag, value in given.items() if value for word in (flag, str(value))]
        """The command-line options that give this analysis."""
        self.tokens_by_model: Counter[str] = Counter()
        self.verdicts: list[Verdict] = []
        """One for each request, in order of time."""
        self.reported = Totals()
        """Over the requests whose usage says how much was read."""
        self.wasted_tokens = 0
        self.wasted_cost: float | None = 0.0
        self.agreeing = 0
        """How many of the reported reads were predicted to within 5% of the input or 128 tokens."""
        self.prefill = Prefill()
        self._findings = Findings()
        with collector_paused():
            counter = _tokenizer(tokenizer)
            log = self.log = Log(records, Routes(Rulebook(settings), counter, rules), counter)
            if not log.requests:
                first = log.skipped[0] if log.skipped else Skipped(", ".join(self.paths) or "the log", "no model calls")
                raise InputError(f"{first.origin}: {first.reason}")
            self._lineage = Lineage(log.store, log.sectioner.varying)
            self.links = self._lineage.links
            self.workbench = self.workbench_for(log.routes)
            self.as_sent = self.workbench.as_sent
            self._sessions = Sessions(self.as_sent.calls, self.links)
            self._diagnose()

    def extend(self, records: Iterable[Exchange | Skipped]) -> bool:
        """Take in later requests. False means that they change how earlier ones read: analyse the log anew."""
        with self.log.store.lock, collector_paused():
            if self.log.extend(records) is None:
                return False
            self.workbench.catch_up()
            self._diagnose()
        return True

    def workbench_for(self, routes: Routes) -> Workbench:
        """Under other routes than the log's own, it has the requests so far and gains no later ones."""
        log, names = self.log, self.log.sectioner
        with log.store.lock:
            requests, links = (log.requests, self.links) if routes is log.routes else (log.requests[:], self.links[:])
            tree = log.tree if routes is log.routes else log.tree.fork()
            return Workbench(Bench(requests, links, routes, tree, names.varying, names.names, ChainMap(), []))

    def _diagnose(self) -> None:
        calls = self.as_sent.calls[len(self.verdicts) :]
        verdicts = []
        for call in calls:
            self._lineage.add(call)
            verdicts.append(self.as_sent.verdict(call.request.index))
            self.tokens_by_model[call.prompt.setup.model] += call.total
        self._sessions.catch_up()
        self.verdicts += verdicts
        self.reported.add_reported(calls)
        self.wasted_tokens += sum([verdict.wasted_tokens for verdict in verdicts])
        self.wasted_cost = total_cost([self.wasted_cost, *(verdict.wasted_cost for verdict in verdicts)])
        self.agreeing += sum([agrees(call) is True for call in calls])
        self.prefill.add(verdicts)
        self._findings.add(verdicts)
        self.__dict__.pop("findings", None)

    @property
    def predicted(self) -> Totals:
        return self.as_sent.totals

    @property
    def rule_names(self) -> list[str]:
        return list(dict.fromkeys(route.rules.name for route in self.log.routes.values()))

    @property
    def about(self) -> str:
        """The mark for token counts that are estimates."""
        return "" if all(route.exact for route in self.log.routes.values()) else "~"

    @property
    def self_hosted(self) -> bool:
        """Computed tokens and prefill time stand in for dollars."""
        return self.predicted.cost is None and not any(route.rules.hosted for route in self.log.routes.values())

    def prefill_seconds(self, tokens: float) -> float | None:
        return self.prefill.seconds(tokens, self.as_sent.calls[-1].route.rules)

    def index_of(self, number: int) -> int:
        if not 1 <= number <= len(self.verdicts):
            raise InputError(f"there is no request {number}; the log has 1 to {len(self.verdicts)}")
        return number - 1

    @cached_property
    def findings(self) -> list[Finding]:
        """By cost, each with its fix."""
        findings = self._findings.by_cost()
        for finding in findings:
            finding.fix = tuple(arguments_of(fix_for(finding, self.as_sent.bench)))
        return findings

    @property
    def healthy(self) -> bool:
        return all(finding.expected for finding in self.findings)

    @property
    def side_calls(self) -> set[int]:
        return self._sessions.side_calls

    def session_of(self, index: int) -> str:
        return self._sessions.name_of(index)

    @property
    def sessions(self) -> list[str]:
        return list(self._sessions.names)

    @property
    def costliest(self) -> int:
        """The index of the request that shows the log's trouble best; in a healthy log, of a typical one."""
        if self.findings:
            return self.findings[0].worst.call.request.index
        return max(self.verdicts, key=lambda verdict: verdict.states.read).call.request.index

    def simulate(self, edits: Iterable[str] | Plan = ()) -> Simulation:
        """The log after a plan, given as `simulate`'s arguments or as edits."""
        given = list(edits)
        plan = tuple(edit for edit in given if isinstance(edit, Edit))
        return self.workbench.run(plan or parse_plan(map(str, given)))

    def best_plan(self, progress: Progress = carry_on) -> Plan:
        return best_plan(self.workbench, self.findings, progress)

    def edited_exchanges(self, simulation: Simulation) -> Iterator[Exchange]:
        """The log's calls under a plan, as bodies in their own dialect. It reads the files again."""
        from prefixscope.whatif.rewrite import edited_exchanges

        return edited_exchanges(self.log, simulation, read_exchanges(self.paths))

    def to_dict(self) -> dict[str, Any]:
        """What `report --json` prints."""
        reported = self.reported
        with collector_paused():
            requests = [self._request_dict(verdict) for verdict in self.verdicts]
        return {
            "schema": SCHEMA,
            "summary": {
                "requests": len(self.verdicts),
                "sessions": len(self.sessions),
                "skipped": len(self.log.skipped),
                "input_tokens": self.predicted.input,
                "wasted_tokens": self.wasted_tokens,
                "wasted_usd": self.wasted_cost,
                "predicted": self.predicted.to_dict(),
                "reported": {**reported.to_dict(), "requests": reported.requests} if reported.requests else None,
                "agreement": self.agreeing / reported.requests if reported.requests else None,
                "output_usd": total_cost(call.output_cost for call in self.as_sent.calls),
            },
            "findings": [_finding_dict(finding) for finding in self.findings],
            "requests": requests,
            "skipped": list(map(_fault_dict, self.log.skipped)),
            "damaged": list(map(_fault_dict, self.log.damaged)),
        }

    def _request_dict(self, verdict: Verdict) -> dict[str, Any]:
        call, request, usage = verdict.call, verdict.call.request, verdict.call.request.usage
        divergence = None
        if found := verdict.divergence:
            before, after = evidence(found.before, found.after, found.offset)
            divergence = {"section": found.section, "token": found.token, "before": before, "after": after}
        return {
            "number": request.number,
            "session": self.session_of(request.index),
            "model": inert_line(call.prompt.setup.model),
            "rules": call.route.rules.name,
            "input_tokens": call.total,
            "predicted": {"read": call.read, "write": call.write},
            "reported": {"read": usage.read, "write": usage.write} if usage and usage.read is not None else None,
            "compared_with": verdict.compared.request.number if verdict.compared else None,
            "causes": [cause.value for cause in verdict.causes],
            "divergence": divergence,
            "wasted_tokens": verdict.wasted_tokens,
            "wasted_usd": verdict.wasted_cost,
            "states": verdict.states._asdict(),
            "unseen": list(request.unseen),
            "provider_diagnosis": request.provider_diagnosis and inert_line(request.provider_diagnosis),
        }


def _fault_dict(record: Skipped) -> dict[str, str]:
    return {"origin": inert_line(record.origin), "reason": inert_line(record.reason)}


def _finding_dict(finding: Finding) -> dict[str, Any]:
    before, after = evidence(finding.blame.before, finding.blame.after)
    return {
        "cause": finding.cause.value,
        "section": finding.section,
        "requests": len(finding.numbers),
        "wasted_tokens": finding.wasted_tokens,
        "wasted_usd": finding.wasted_cost,
        "fix": list(finding.fix),
        "expected": finding.expected,
        "evidence": {"request": finding.worst.call.request.number, "before": before, "after": after},
        "what_happened": what_happened(finding.blame),
        "what_to_do": what_to_do(finding.blame),
    }


def _tokenizer(name: str | None) -> Tokenizer:
    if name is None:
        return O200k()
    from prefixscope.traffic.chat_template import TemplateTokenizer

    return TemplateTokenizer(name)
