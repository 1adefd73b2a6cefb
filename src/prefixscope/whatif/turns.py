"""Send text with the newest turn, and keep it there in later requests, as an append-only client would."""

from bisect import bisect_right
from collections.abc import Sequence

from msgspec import Struct

from prefixscope.diagnosis.alignment import gaps
from prefixscope.prompts.blocks import Block, Kind, Piece
from prefixscope.prompts.prompt import Path, Prompt, extends, turn_end
from prefixscope.whatif.edit import Bench, Prompts
from prefixscope.whatif.layout import on_own_lines

Cargo = tuple[Piece, ...]


class _Sent(Struct, gc=False):
    """A request's history before and after the edit, and what was added after how many of its blocks."""

    old: Path
    new: Path
    places: tuple[int, ...]
    added: tuple[Cargo, ...]


def send_with_turn(bench: Bench, prompts: Prompts, cargoes: Sequence[Cargo], piecemeal: bool = False) -> Prompts:
    """Append each request's cargo if it differs from the last one sent. `piecemeal` appends only its unsent pieces."""
    store, extend = bench.tree.store, bench.tree.extend
    sent: list[_Sent | None] = bench.kept("sent", [])
    edited = []

    def block_for(cargo: Cargo, after: Block | None, framed: bool) -> Block:
        opens = framed and (after is None or after.role != "user")
        pieces = cargo if len(cargo) == 1 else on_own_lines(store, *([piece] for piece in cargo))
        return store.block(Kind.TEXT, "user", opens, pieces)

    for prompt, cargo, previous in zip(prompts, cargoes, bench.previous_turns(), strict=True):
        earlier = None if previous is None else sent[previous]
        if not cargo and earlier is None:
            sent.append(None)
            edited.append(prompt)
            continue
        history, framed = prompt.history, prompt.setup.framed
        turn = turn_end(history)
        if earlier and turn > len(earlier.old) and extends(history, earlier.old):
            start, places, added = earlier.new, earlier.places, earlier.added
            blocks = [node.block for node in history[len(earlier.old) :]]
        else:
            start, (places, added) = (), _carried_over(earlier, history, turn)
            blocks = [node.block for node in history]
            for place, old_cargo in zip(reversed(places), reversed(added), strict=True):
                blocks.insert(place, block_for(old_cargo, history[place - 1].block if place else None, framed))
        if piecemeal:
            cargo = tuple([piece for piece in cargo if not any(piece in old_cargo for old_cargo in added)])
        if cargo and (not added or cargo != added[-1]):
            block = block_for(cargo, history[turn - 1].block if turn else None, framed)
            blocks.insert(len(blocks) - (len(history) - turn), block)
            places, added = (*places, turn), (*added, cargo)
        path = extend(start, blocks)
        sent.append(_Sent(history, path, places, added))
        marks = tuple([(depth + bisect_right(places, depth), lifetime) for depth, lifetime in prompt.marks])
        edited.append(Prompt(prompt.setup, prompt.opening, path, marks))
    return edited


def _carried_over(earlier: _Sent | None, history: Path, turn: int) -> tuple[tuple[int, ...], tuple[Cargo, ...]]:
    """Earlier copies stay after the blocks that they followed, where the client kept those."""
    if earlier is None:
        return (), ()
    found = list(gaps(*([node.block.content for node in path] for path in (earlier.old, history))))
    kept = []
    for place, cargo in zip(earlier.places, earlier.added, strict=True):
        shift = 0
        for gap in found:
            if gap.old_start >= place:
                break
            if gap.old_end >= place and gap.end - gap.start != gap.old_end - gap.old_start:
                shift = turn
                break
            shift = gap.end - gap.old_end
        if place + shift < turn:
            kept.append((place + shift, cargo))
    return tuple(place for place, _ in kept), tuple(cargo for _, cargo in kept)
