"""Take sections out of an opening's text and put them back elsewhere."""

from collections.abc import Collection, Sequence

from prefixscope.prompts.blocks import Kind, Piece, Store
from prefixscope.prompts.prompt import BILLING, Entries, Opening, Tree

START = "start"
SYSTEM_END = "system-end"
TURN = "turn"
BEFORE = "before="


def rebuilt(tree: Tree, opening: Opening, start: int, entries: Entries) -> Opening:
    """The opening with `entries` in place of all blocks from `start` on."""
    marks = [mark for mark in opening.marks if mark[0] <= start]
    blocks = []
    for depth, (block, lifetime) in enumerate(entries, start + 1):
        blocks.append(block)
        if lifetime is not None:
            marks.append((depth, lifetime))
    same_tools = opening if start == opening.tool_count else None
    return tree.opening(opening.blocks[:start] + tuple(blocks), tuple(marks), same_tools)


def take(store: Store, entries: Entries, sections: Collection[str]) -> tuple[Entries, list[Piece]]:
    """The entries without those sections, and the sections' pieces. An emptied block hands its marker back."""
    kept: Entries = []
    taken: list[Piece] = []
    opens = False
    for block, lifetime in entries:
        rest: list[Piece] = []
        blank = True
        for piece in block.pieces:
            if piece.section in sections:
                taken.append(piece)
            else:
                rest.append(piece)
                blank = blank and piece.text.isspace()
        if len(rest) < len(block.pieces):
            if blank:
                opens = opens or block.opens
                if lifetime is not None and kept and kept[-1][1] is None:
                    kept[-1] = (kept[-1][0], lifetime)
                continue
            block = store.block(block.kind, block.role, block.opens, tuple(rest))
        if opens and block.kind is Kind.SYSTEM:
            block, opens = store.opening_a_message(block), False
        kept.append((block, lifetime))
    return kept, taken


def find(entries: Entries, section: str) -> tuple[int, int] | None:
    """The block and the piece at which a section starts."""
    for index, (block, _) in enumerate(entries):
        for part, piece in enumerate(block.pieces):
            if piece.section == section:
                return index, part
    return None


def text_start(entries: Entries) -> tuple[int, int] | None:
    found = (index for index, (block, _) in enumerate(entries) if block.kind is Kind.SYSTEM and block.role != BILLING)
    return next(((index, 0) for index in found), None)


def cut(store: Store, entries: Entries, index: int, part: int) -> int:
    """Make a block start at that piece, and return its index."""
    if not part:
        return index
    block, lifetime = entries[index]
    first = store.with_pieces(block, block.pieces[:part])
    entries[index : index + 1] = (
        (first, None),
        (store.block(block.kind, block.role, False, block.pieces[part:]), lifetime),
    )
    return index + 1


def on_own_lines(store: Store, *runs: Sequence[Piece]) -> tuple[Piece, ...]:
    """Join runs of pieces, with a line break after any that lacks one."""
    joined: list[Piece] = []
    for run in runs:
        if run and joined and not joined[-1].ends_line:
            joined.append(store.piece("\n", joined[-1].section))
        joined += run
    return tuple(joined)


def put(store: Store, entries: Entries, pieces: Sequence[Piece], index: int, part: int) -> None:
    """Insert text before a piece of a system block, or as a block of its own where there is none to join."""
    if index < len(entries) and entries[index][0].kind is Kind.SYSTEM and entries[index][0].role != BILLING:
        block, lifetime = entries[index]
        joined = on_own_lines(store, block.pieces[:part], pieces, block.pieces[part:])
        entries[index] = (store.block(block.kind, block.role, block.opens, joined), lifetime)
    else:
        earlier = [block for block, _ in entries[:index] if block.kind is Kind.SYSTEM and block.role != BILLING]
        role = earlier[-1].role if earlier else "system"
        entries.insert(index, (store.block(Kind.SYSTEM, role, not earlier, tuple(pieces)), None))
