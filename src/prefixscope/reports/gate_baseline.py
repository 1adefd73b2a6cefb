"""Where a log's prefixes differ from a baseline's, leaving aside the values that are known to vary."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from heapq import nsmallest

from msgspec import Struct
from rapidfuzz.fuzz import ratio

from prefixscope.analysis import Analysis
from prefixscope.caches.call import Call
from prefixscope.caches.prefixes import usable
from prefixscope.diagnosis.alignment import gaps
from prefixscope.diagnosis.causes import Cause
from prefixscope.diagnosis.comparison import cells
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import BILLING, HISTORY, TOOLS, common_depth, size_of
from prefixscope.prompts.section_names import MAY_VARY, label_of
from prefixscope.prompts.variation import Sentences
from prefixscope.reports.openings import PromptGroup, Template, closest, prompt_groups

_CANDIDATES = 4
_MOST_PAIRED = 50


class Change(Struct):
    """`before` and `after` are log text: show them through `advice.evidence`."""

    cause: Cause
    section: str | None
    before: str
    after: str
    call: Call
    """A typical request that has the change."""
    size: float
    """Where in its prompt the change starts."""

    @property
    def token(self) -> int:
        return self.call.place(self.size)

    @property
    def lost_tokens(self) -> int:
        """What that request would have read from a cache that the baseline had warmed, and now cannot."""
        call, rules = self.call, self.call.route.rules
        kept = usable(rules, self.token, call.total)
        if rules.kind == "breakpoint":
            opening = call.prompt.opening
            entries = (call.place(size_of(opening.path, depth)) for depth, _ in opening.marks)
            kept = max((entry for entry in entries if entry <= self.token), default=0)
        whole = usable(rules, call.total, call.total)
        if not call.route.caches or whole < rules.minimum:
            return 0
        return whole - (kept if kept >= rules.minimum else 0)

    @property
    def cost(self) -> float | None:
        """Of computing those tokens instead of reading them."""
        if (tariff := self.call.tariff) is None:
            return None
        price = tariff.write if self.call.route.rules.kind == "breakpoint" else tariff.input
        return self.lost_tokens * (price - tariff.read)


class _Unit(Struct):
    """A sentence of the prefix, or a tool."""

    text: str
    section: str
    size: float
    varies: bool
    name: str = ""


class _Side:
    def __init__(self, analysis: Analysis, also_varying: Set[str]) -> None:
        self.varying = {*analysis.log.sectioner.varying, *MAY_VARY, BILLING, *also_varying} - {TOOLS}
        self.groups = prompt_groups(analysis, self.varying)
        self._links = analysis.links
        self._sentences = Sentences()

    def shared_lead(self, group: PromptGroup) -> int:
        """How many blocks all conversations open with before they part, as worked examples do."""
        firsts = [call.prompt.history for call in group.calls if not self._links[call.request.index].continues]
        shortest = min(firsts, key=len, default=())
        depth = min((common_depth(shortest, history) for history in firsts), default=0)
        return depth if depth < len(shortest) else 0

    def units(self, call: Call, lead: int) -> tuple[list[_Unit], list[_Unit]]:
        """The tools, and the sentences of the system text and of the first `lead` blocks of the history."""
        prompt = call.prompt
        blocks = [*prompt.opening.blocks, *(node.block for node in prompt.history[:lead])]
        by_block = defaultdict(list)
        for cell in cells(blocks):
            by_block[cell.index].append(cell)
        tools, sentences = [], []
        for index, inside in by_block.items():
            if (block := blocks[index]).kind is Kind.TOOL:
                tools.append(_Unit(block.text, TOOLS, inside[0].size, False, block.name))
                continue
            # Two logs may cut one text into other pieces, so sentences come from the whole block.
            at = offset = 0
            for text in self._sentences.of(block.text):
                while offset >= len(inside[at].piece.text):
                    offset, at = offset - len(inside[at].piece.text), at + 1
                cell = inside[at]
                section = cell.piece.section or HISTORY
                size = cell.size + cell.share(offset)
                sentences.append(_Unit(text, section, size, section in self.varying))
                offset += len(text)
        return tools, sentences


def changes_against(baseline: Analysis, analysis: Analysis, also_varying: Set[str] = frozenset()) -> list[Change]:
    """One for each cause and section. Both logs must show their prompts."""
    old, new = _Side(baseline, also_varying), _Side(analysis, also_varying)
    found: dict[tuple[Cause, str | None], Change] = {}
    for group in new.groups:
        relative = closest(group.lines, old.groups, least=0) or old.groups[0]
        for change in sorted(_group_changes(old, relative, new, group), key=lambda change: change.size):
            found.setdefault((change.cause, change.section), change)
    return list(found.values())


def _group_changes(old: _Side, before: PromptGroup, new: _Side, after: PromptGroup) -> Iterator[Change]:
    lead = old.shared_lead(before)
    known = {_texts(template): calls[0] for template, calls in before.templates.items()}
    known_sets = {frozenset(texts): call for texts, call in known.items()}
    tools = _KnownTools(before)
    servers = {call.route.server[0] for call in before.calls}
    if switched := [call for call in after.calls if call.route.server[0] not in servers]:
        call = _typical(switched)
        yield Change(Cause.MODEL_CHANGED, None, before.calls[0].prompt.setup.model, call.prompt.setup.model, call, 0)
    sample = list(known_sets.items())[:_MOST_PAIRED]
    for template, calls in after.templates.items():
        call, texts = _typical(calls), _texts(template)
        if same := known.get(texts) or known_sets.get(frozenset(texts)):
            candidates = [same]
        else:
            candidates = [
                near for _, near in nsmallest(_CANDIDATES, sample, key=lambda pair: len(pair[0] ^ set(texts)))
            ]
        new_tools, new_sentences = new.units(call, lead)
        options = []
        for candidate in candidates:
            old_tools, old_sentences = old.units(candidate, lead)
            options.append([*tools.changes(old_tools, new_tools, call), *_edits(old_sentences, new_sentences, call)])
        yield from min(options, key=len)


def _texts(template: Template) -> tuple[object, ...]:
    return tuple([getattr(part, "text", (part,)) for part in template])


def _typical(calls: Sequence[Call]) -> Call:
    return sorted(calls, key=lambda call: call.total)[len(calls) // 2]


class _KnownTools:
    """What already varies among the baseline's tools is no change."""

    def __init__(self, group: PromptGroup) -> None:
        lists = {
            tuple([tool.pieces[0] for tool in calls[0].prompt.opening.tools]) for calls in group.templates.values()
        }
        orders = {tuple(tool.name for tool in tools) for tools in lists}
        self._shuffled = len(orders) > len(set(map(frozenset, orders)))
        self._versions = Counter(tool.name for tool in {tool for tools in lists for tool in tools})
        uses = Counter(name for order in orders for name in order)
        self._optional = {name for name, count in uses.items() if count < len(orders)}

    def changes(self, old: list[_Unit], new: list[_Unit], call: Call) -> Iterator[Change]:
        texts, names = {tool.name: tool.text for tool in old}, {tool.name for tool in new}
        for tool in new:
            if tool.name in texts:
                changed = texts[tool.name] != tool.text and self._versions[tool.name] < 2
            else:
                changed = tool.name not in self._optional
            if changed:
                yield Change(Cause.TOOLS_CHANGED, TOOLS, texts.get(tool.name, ""), tool.text, call, tool.size)
        for at, tool in enumerate(old):
            if tool.name not in names and tool.name not in self._optional:
                size = new[min(at, len(new) - 1)].size if new else 0
                yield Change(Cause.TOOLS_CHANGED, TOOLS, tool.text, "", call, size)
        kept = [tool for tool in new if tool.name in texts]
        order = [name for name in texts if name in names]
        moved = next((tool for name, tool in zip(order, kept, strict=False) if name != tool.name), None)
        if moved and not self._shuffled:
            yield Change(
                Cause.TOOLS_REORDERED, TOOLS, ", ".join(order), ", ".join(t.name for t in kept), call, moved.size
            )


def _edits(old: list[_Unit], new: list[_Unit], call: Call) -> Iterator[Change]:
    for gap in gaps([unit.text for unit in old], [unit.text for unit in new]):
        removed, added = old[gap.old_start : gap.old_end], new[gap.start : gap.end]
        # A value that varies may have gained or lost lines, as git status does.
        edges = (old[max(0, gap.old_start - 1) : gap.old_end + 1], new[max(0, gap.start - 1) : gap.end + 1])
        in_both = set.intersection(*({unit.section for unit in side if unit.varies} for side in edges))
        rest = [[unit for unit in side if unit.section not in in_both] for side in (removed, added)]
        _drop_new_values(*rest)
        _drop_new_values(*reversed(rest))
        units = [*rest[1], *rest[0]]
        only_spacing = len(units) < len(removed) + len(added) and not any(unit.text.strip() for unit in units)
        if units and not only_spacing:
            size = new[gap.start].size if gap.start < len(new) else size_of(call.prompt.opening.path)
            section = next((unit for unit in units if unit.text.strip()), units[0]).section
            cause = Cause.HISTORY_EDITED if section == HISTORY else Cause.SYSTEM_EDITED
            before, after = ("".join(unit.text for unit in side) for side in rest)
            yield Change(cause, section, before, after, call, rest[1][0].size if rest[1] else size)


def _drop_new_values(side: list[_Unit], other: list[_Unit]) -> None:
    """Take out each sentence that only one log shows varying, together with its counterpart."""
    for unit in [unit for unit in side if unit.varies][:_MOST_PAIRED]:
        if match := next((each for each in other[:_MOST_PAIRED] if _same_slot(unit.text, each.text)), None):
            side.remove(unit)
            other.remove(match)


def _same_slot(first: str, second: str) -> bool:
    label = label_of(first)
    return (label is not None and label == label_of(second)) or ratio(first[:300], second[:300]) >= 60
