"""A prompt's layout as a short list of rows."""

from collections.abc import Collection, Iterator
from enum import Enum, auto
from itertools import groupby

from msgspec import Struct

from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import BILLING, HISTORY, TOOLS, Prompt, size_of
from prefixscope.prompts.section_names import MAY_VARY, PERSONA
from prefixscope.whatif.layout import TURN
from prefixscope.whatif.move import Move, Split
from prefixscope.whatif.simulation import Simulation

_ABOUT_THIS_MANY = 8
_NEIGHBOURS = 24
_MOST_CONTEXTS = 3


class RowKind(Enum):
    SECTION = auto()
    TOOL = auto()
    MARKER = auto()
    HISTORY = auto()
    NEWEST_TURN = auto()


class Row(Struct, frozen=True):
    kind: RowKind
    names: tuple[str, ...] = ()
    """Several where stable neighbours are grouped."""
    tokens: int = 0
    varies: bool = False
    may_vary: bool = False
    in_history: bool = False

    @property
    def opens(self) -> bool:
        return self.kind is RowKind.SECTION and (len(self.names) > 1 or self.names == (TOOLS,))

    @property
    def movable(self) -> bool:
        return self.kind not in (RowKind.HISTORY, RowKind.NEWEST_TURN)


MARKER = Row(RowKind.MARKER)


def shown_prompt(simulation: Simulation, index: int) -> Prompt:
    """A call with hardly any opening of its own, such as a compaction, is shown by the conversation that it is in."""
    link, prompts = simulation.bench.links[index], simulation.prompts
    earlier = prompts[link.compared] if link.continues and link.compared is not None else prompts[index]
    return earlier if size_of(prompts[index].opening.path) < size_of(earlier.opening.path) / 2 else prompts[index]


def outline(simulation: Simulation, index: int, opened: Collection[str] = ()) -> list[Row]:
    """`opened` names the sections whose groups are listed one by one."""
    prompt, route = shown_prompt(simulation, index), simulation.calls[index].route
    varying = simulation.bench.varying
    marked = route.rules.kind == "breakpoint"
    if not simulation.bench.requests[index].logged:
        return [Row(RowKind.HISTORY, (HISTORY,), simulation.calls[index].total)]

    def section(name: str, size: float, in_history: bool = False) -> Row:
        return Row(RowKind.SECTION, (name,), round(size), name in varying, name in MAY_VARY, in_history)

    sizes = _section_sizes(prompt)
    if route.drops_billing:
        sizes.pop(BILLING, None)
    rows = [section(name, sizes.get(name, 0)) for name in _with_switched_off(list(sizes), simulation, index)]
    for depth, _ in prompt.opening.marks if marked else ():
        later = {piece.section for block in prompt.opening.blocks[depth:] for piece in block.pieces}
        earlier = {piece.section for block in prompt.opening.blocks[:depth] for piece in block.pieces}
        ends = [at for at, row in enumerate(rows, 1) if row.names and row.names[0] in (earlier - later or earlier)]
        rows.insert(max(ends, default=0), MARKER)
    named = {
        name for edit in simulation.plan if isinstance(edit, Move) for name in edit.sections if len(edit.sections) == 1
    }
    named |= {name for e in simulation.plan if isinstance(e, Split) for name in (e.section, f"{e.section}.{e.line}")}
    rows = list(_grouped(rows, {*opened, *named}))
    if TOOLS in opened and (at := next((at for at, row in enumerate(rows, 1) if row.names == (TOOLS,)), 0)):
        rows[at:at] = [Row(RowKind.TOOL, (tool.name,), round(tool.size)) for tool in prompt.opening.tools]

    context: dict[str, float] = {}
    for node in prompt.history:
        for piece in node.block.pieces:
            if piece.section:
                context[piece.section] = context.get(piece.section, 0) + piece.tokens * piece.weight
    moves = {edit.sections: edit.place for edit in simulation.plan if isinstance(edit, Move)}
    below = [names for names, place in moves.items() if place == TURN]
    rows.append(Row(RowKind.HISTORY, (HISTORY,), round(size_of(prompt.history) - sum(context.values()))))
    injected = [name for name in context if not any(name in names for names in below)]
    largest = sorted(injected, key=lambda name: -context[name])[:_MOST_CONTEXTS]
    rows += [section(name, context[name], in_history=True) for name in injected if name in largest]
    rows.append(Row(RowKind.NEWEST_TURN))
    for names in below:
        first = section(names[0], sum(context.get(name, 0) for name in names))
        rows.append(Row(RowKind.SECTION, names, first.tokens, first.varies, first.may_vary))
    return [*rows, MARKER] if marked and prompt.marks else rows


def _section_sizes(prompt: Prompt) -> dict[str, float]:
    sizes: dict[str, float] = {}
    for block in prompt.opening.blocks:
        for piece in block.pieces:
            if piece.section and (piece.section in sizes or not piece.text.isspace()):
                sizes[piece.section] = sizes.get(piece.section, 0) + piece.tokens * piece.weight
    return sizes


def _with_switched_off(names: list[str], simulation: Simulation, index: int) -> list[str]:
    """Adds the varying sections that nearby requests have and this one lacks, where those have them."""
    varying = simulation.bench.varying
    stable = [name for name in names if name not in varying]
    nearby = simulation.prompts[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS] if varying - {*names} else []
    for prompt in {prompt.opening: prompt for prompt in nearby}.values():
        other = list(_section_sizes(prompt))
        if [name for name in other if name not in varying] == stable:
            for at, name in enumerate(other):
                if name not in names and name != BILLING:
                    names.insert(names.index(other[at - 1]) + 1 if at and other[at - 1] in names else 0, name)
    return names


def _grouped(rows: list[Row], apart: Collection[str]) -> Iterator[Row]:
    def stable(row: Row) -> bool:
        plain = row.kind is RowKind.SECTION and not (row.varies or row.may_vary)
        return plain and row.names[0] not in (TOOLS, PERSONA) and row.names[0] not in apart

    crowded = sum(row.kind is RowKind.SECTION for row in rows) > _ABOUT_THIS_MANY
    for together, run in groupby(rows, lambda row: crowded and stable(row)):
        members = list(run)
        if together:
            yield Row(RowKind.SECTION, tuple(row.names[0] for row in members), sum(row.tokens for row in members))
        else:
            yield from members


def section_text(prompt: Prompt, name: str) -> str:
    """A section's text: in the opening, or else its first copy in the history."""
    if text := "".join(p.text for block in prompt.opening.blocks for p in block.pieces if p.section == name):
        return text
    texts = (
        p.text
        for node in prompt.history
        if node.block.kind is Kind.TEXT
        for p in node.block.pieces
        if p.section == name
    )
    return next(texts, "")
