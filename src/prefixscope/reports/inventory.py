"""What each section of a log's prompts holds, how large it is, and what it does to the cache."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from prefixscope.analysis import Analysis
from prefixscope.caches.call import Call
from prefixscope.diagnosis.findings import Finding, Findings
from prefixscope.prompts.blocks import Piece
from prefixscope.prompts.prompt import HISTORY, TOOLS, Node, Opening, size_of
from prefixscope.reports.openings import PromptGroup, prompt_groups

Version = tuple[Piece, ...]


class Section(Struct):
    name: str
    versions: Counter[Version]
    """How many requests send each. For context in messages, how many messages hold each."""
    findings: list[Finding]
    in_messages: bool = False
    absent: int = 0
    """How many requests lack it."""
    behind: str | None = None
    """The first section ahead of it that breaks the cache."""

    @property
    def forms(self) -> int:
        """Being left out is a form too."""
        return len(self.versions) + bool(self.absent)

    @property
    def usual(self) -> Version:
        return self.versions.most_common(1)[0][0]

    @property
    def tokens(self) -> tuple[int, int]:
        """Of its smallest and its largest version."""
        sizes = [tokens_of(version) for version in self.versions]
        return min(sizes), max(sizes)


class PromptInventory(Struct):
    calls: list[Call]
    openings: int
    sections: list[Section]
    """In the order in which the model reads them."""
    history_tokens: tuple[int, int]
    history_findings: list[Finding]
    other_findings: list[Finding]
    """Those that no section causes."""

    @property
    def multipliers(self) -> list[Section]:
        varied = [section for section in self.sections if section.forms > 1 and not section.in_messages]
        return sorted(varied, key=lambda section: -section.forms)


def tokens_of(version: Version) -> int:
    return round(sum(piece.tokens * piece.weight for piece in version))


def inventory(analysis: Analysis) -> list[PromptInventory]:
    """One for each prompt that the log shows, the one with the most input first."""
    return [_take_stock(analysis, group) for group in prompt_groups(analysis, analysis.log.sectioner.varying)]


def _take_stock(analysis: Analysis, group: PromptGroup) -> PromptInventory:
    calls = group.calls
    findings: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in Findings().add(analysis.verdicts[call.request.index] for call in calls).by_cost():
        findings[finding.section].append(finding)
    openings = Counter(call.prompt.opening for call in calls)
    sections = [
        Section(name, versions, findings.pop(name, []), absent=len(calls) - versions.total())
        for name, versions in _opening_versions(openings).items()
    ]
    breaker = None
    for section in sections:
        section.behind = breaker
        breaker = breaker or (section.name if section.findings else None)
    sections += [Section(name, versions, findings.pop(name, []), True) for name, versions in _context(calls).items()]
    sizes = [round(size_of(call.prompt.history)) for call in calls]
    in_history = findings.pop(HISTORY, [])
    others = [finding for rest in findings.values() for finding in rest]
    distinct = len({opening.end for opening in openings})
    return PromptInventory(calls, distinct, sections, (min(sizes), max(sizes)), in_history, others)


def _opening_versions(openings: Counter[Opening]) -> dict[str, Counter[Version]]:
    order: list[str] = []
    versions: dict[str, Counter[Version]] = {}
    for opening, requests in openings.most_common():
        pieces: dict[str, list[Piece]] = defaultdict(list)
        for block in opening.blocks:
            for piece in block.pieces:
                pieces[piece.section or TOOLS].append(piece)
        previous = None
        for name, version in pieces.items():
            if name not in versions:
                versions[name] = Counter()
                order.insert(order.index(previous) + 1 if previous else 0, name)
            versions[name][tuple(version)] += requests
            previous = name
    return {name: _by_text(versions[name]) for name in order}


def _by_text(versions: Counter[Version]) -> Counter[Version]:
    """The same text cut into other pieces, or between other blank lines, is the same version."""
    firsts: dict[str, Version] = {}
    merged: Counter[Version] = Counter()
    for version, requests in versions.items():
        merged[firsts.setdefault("".join([piece.text for piece in version]).strip(), version)] += requests
    return merged


def _context(calls: list[Call]) -> dict[str, Counter[Version]]:
    versions: dict[str, Counter[Version]] = defaultdict(Counter)
    for node in _distinct_nodes(calls):
        for piece in node.block.pieces:
            if piece.section:
                versions[piece.section][piece,] += 1
    return versions


def _distinct_nodes(calls: list[Call]) -> Iterator[Node]:
    seen: set[Node] = set()
    for call in calls:
        history = call.prompt.history
        known = len(history)
        while known and history[known - 1] not in seen:
            known -= 1
        seen.update(history[known:])
        yield from history[known:]
