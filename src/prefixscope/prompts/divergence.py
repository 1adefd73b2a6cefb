"""Where two prompts part, to the token."""

from functools import lru_cache

from msgspec import Struct
from rapidfuzz.distance import Prefix

from prefixscope.prompts.blocks import Block, Kind, Piece, Store
from prefixscope.prompts.prompt import Prompt, common_depth, size_of
from prefixscope.prompts.tokens import REACH, Tokenizer, cut_after, cut_before, split_short

_TOOL = Kind.TOOL


class Parting(Struct, gc=False):
    """The first token that two prompts do not share."""

    size: float
    """Of all that comes before it."""
    block: int
    """The index of its block, counting the opening's and then the history's. It is the same in both prompts."""
    offset: int = 0
    """Of its first character in that block's text."""


def common_blocks(before: Prompt, after: Prompt) -> int:
    old, new = before.opening, after.opening
    if old.end is new.end:
        return len(new.path) + common_depth(before.history, after.history)
    return common_depth(old.path, new.path)


def find_parting(store: Store, before: Prompt, after: Prompt) -> Parting:
    index, opening = common_blocks(before, after), after.opening.path
    if (depth := index - len(opening)) > 0:
        size = (opening[-1].size if opening else 0) + after.history[depth - 1].size
    else:
        size = size_of(opening, index)
    if (first := before.block_at(index)) is None or (second := after.block_at(index)) is None:
        return Parting(size, index)
    shared, offset = shared_start(store, first, second)
    return Parting(size + shared, index, offset)


def shared_size(store: Store, before: Prompt, after: Prompt) -> float:
    return find_parting(store, before, after).size


def shared_start(store: Store, before: Block, after: Block) -> tuple[float, int]:
    """The size of the tokens that two blocks open with, and how many characters those hold."""
    if after.kind is not _TOOL:
        return _shared_start(store, before, after)
    if (found := store.tool_starts.get((before, after))) is None:  # shuffled tools meet again and again
        found = store.tool_starts[before, after] = _shared_start(store, before, after)
    return found


def _shared_start(store: Store, before: Block, after: Block) -> tuple[float, int]:
    if before.frame != after.frame:
        return Prefix.similarity(before.frame, after.frame), 0
    equal = 0
    for old, new in zip(before.texts, after.texts, strict=False):
        if old != new:
            break
        equal += 1
    same = after.pieces[:equal]
    size = len(after.frame) + store.size_of(same)
    offset = sum(map(len, after.texts[:equal]))
    old_rest, new_rest = before.pieces[equal:], after.pieces[equal:]
    if (old_rest and old_rest[0].opaque) or (new_rest and new_rest[0].opaque) or not (old_rest or new_rest):
        return size, offset
    # A token can span the join, so the end of the equal text is tokenised again with what follows it.
    lead = "" if not same or same[-1].opaque else "".join([piece.text[-REACH:] for piece in same[-3:]])[-REACH:]
    nested = not (old_rest and new_rest) or _nested(old_rest[0].text, new_rest[0].text)
    tokens, characters = _shared_tokens(store.tokenizer, lead, _start(old_rest, nested), _start(new_rest, nested))
    weight = (new_rest or same)[0].weight
    return min(size + tokens * weight, after.size), offset + characters


def _nested(first: str, second: str) -> bool:
    return first.startswith(second) or second.startswith(first)


def _start(pieces: tuple[Piece, ...], whole: bool) -> str:
    """Enough text to hold the first difference and the token around it."""
    if whole or len(pieces) == 1:
        return "".join([piece.text for piece in pieces])
    if pieces[0].ends_line and pieces[1].starts_line:
        return pieces[0].text
    return pieces[0].text + "".join([piece.text[:REACH] for piece in pieces[1:4]])[:REACH]


@lru_cache(8_192)
def _shared_tokens(tokenizer: Tokenizer, lead: str, before: str, after: str) -> tuple[int, int]:
    """The tokens and characters shared beyond `lead`. They are negative where its last token changes."""
    lead = lead[cut_before(lead, len(lead)) :]
    before, after = lead + before, lead + after
    differs = Prefix.similarity(before, after)
    start = cut_before(after, differs)
    old, new = before[start : cut_after(before, differs)], after[start : cut_after(after, differs)]
    tokens = split_short(tokenizer, new)
    if old.isascii() and new.isascii():
        shared = Prefix.similarity(split_short(tokenizer, old), tokens)
    else:  # a token can hold part of a character
        shared = Prefix.similarity(tokenizer.encode(old), tokenizer.encode(new))
    drawn = shared
    while drawn and drawn < len(tokens) and not tokens[drawn]:  # inside a character
        drawn -= 1
    characters = start + sum(map(len, tokens[:drawn]))
    return tokenizer.count(after[:start]) + shared - tokenizer.count(lead), characters - len(lead)
