"""Group a log's openings into prompts: one agent's versions are one prompt, and a title call is another."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from typing import TypeAlias

from msgspec import Struct

from prefixscope.analysis import Analysis
from prefixscope.caches.call import Call
from prefixscope.prompts.blocks import Kind, Piece
from prefixscope.prompts.prompt import Opening

Template: TypeAlias = tuple[Piece | str | None, ...]
"""An opening's pieces, with only the section's name in place of a value that varies."""


class PromptGroup(Struct, eq=False):
    lines: frozenset[str]
    """What its first opening says, to recognise other versions by."""
    calls: list[Call]
    templates: dict[Template, list[Call]]


def template_of(opening: Opening, varying: Set[str]) -> Template:
    return tuple([p.section if p.section in varying else p for block in opening.blocks for p in block.pieces])


def prompt_groups(analysis: Analysis, varying: Set[str]) -> list[PromptGroup]:
    """Of the requests whose prompt the log shows, as the model gets them. The one with the most input comes first."""
    groups: list[PromptGroup] = []
    owners: dict[str, PromptGroup] = {}
    by_lines: dict[frozenset[str], PromptGroup] = {}
    by_template: dict[Template, PromptGroup] = {}
    by_opening: dict[Opening, tuple[PromptGroup, list[Call]]] = {}
    for call in analysis.as_sent.calls:
        if not call.request.logged:
            continue
        if (opening := call.prompt.opening) not in by_opening:
            if (template := template_of(opening, varying)) not in by_template:
                lines = _lines(opening, varying)
                votes = Counter(owners[line] for line in lines if line in owners)
                group = by_lines.get(lines) or closest(lines, [group for group, _ in votes.most_common(3)])
                if group is None:
                    groups.append(group := PromptGroup(lines, [], defaultdict(list)))
                    owners.update(dict.fromkeys(lines, group))
                by_template[template] = by_lines[lines] = group
            by_opening[opening] = by_template[template], by_template[template].templates[template]
        group, same_template = by_opening[opening]
        group.calls.append(call)
        same_template.append(call)
    return sorted(groups, key=lambda group: -sum(call.total for call in group.calls))


def closest(lines: frozenset[str], groups: Iterable[PromptGroup], least: float = 0.5) -> PromptGroup | None:
    """The group that shares the most of this text, if that is at least the share `least`."""

    def likeness(group: PromptGroup) -> float:
        longer = max(sum(map(len, lines)), sum(map(len, group.lines)))
        return sum(map(len, lines & group.lines)) / longer if longer else 1.0

    best = max(groups, key=likeness, default=None)
    return best if best and likeness(best) >= least else None


def _lines(opening: Opening, varying: Set[str]) -> frozenset[str]:
    """Agents often share their tools, so the tools count only where there is no system text."""
    blocks = [block for block in opening.blocks if block.kind is not Kind.TOOL] or opening.blocks
    pieces = (piece for block in blocks for piece in block.pieces if piece.section not in varying)
    return frozenset(line for piece in pieces for line in piece.text.splitlines() if line.strip())
