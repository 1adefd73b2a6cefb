"""Which parts of a text were already in an earlier version of it: by lines, then by tokens."""

from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from msgspec import Struct
from rapidfuzz.distance import Indel, Postfix, Prefix

from prefixscope.prompts.tokens import REACH, Tokenizer, cut_after, cut_before, split_short

_MOST_PAIRS = 10_000**2
"""RapidFuzz holds the interpreter lock, and its time and memory grow with the product of the lengths."""
_RELATED = 0.4
"""Unrelated texts share their commonest words; below this similarity a match means nothing."""


class Gap(Struct, frozen=True, gc=False):
    """Items `start` to `end` of the new sequence stand where `old_start` to `old_end` did."""

    old_start: int
    old_end: int
    start: int
    end: int


def gaps(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Gap]:
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    old_end, new_end = len(old) - tail, len(new) - tail
    if min(old_end, new_end) == head or (old_end == new_end == head + 1):  # as most are, with nothing to align
        if max(old_end, new_end) > head:
            yield Gap(head, old_end, head, new_end)
        return
    if (old_end - head) * (new_end - head) > _MOST_PAIRS:
        equal = list(_greedy_matches(old[head:old_end], new[head:new_end]))
    else:
        blocks = Indel.editops(old[head:old_end], new[head:new_end]).as_matching_blocks()
        equal = [(block.a, block.b, block.size) for block in blocks if block.size]
    old_at = new_at = 0
    for old_start, new_start, length in [*equal, (old_end - head, new_end - head, 0)]:
        if old_start > old_at or new_start > new_at:
            yield Gap(head + old_at, head + old_start, head + new_at, head + new_start)
        old_at, new_at = old_start + length, new_start + length


def _greedy_matches(old: Sequence[Hashable], new: Sequence[Hashable], span: int = 8) -> Iterator[tuple[int, int, int]]:
    """In linear time: follow each run of `span` equal items as far as it goes."""
    places = {tuple(old[at : at + span]): at for at in range((len(old) - span) // span * span, -1, -span)}
    old_at = at = 0
    while at < len(new):
        place = places.get(tuple(new[at : at + span]), -1)
        length = 0
        while place >= old_at and place + length < len(old) and at + length < len(new):
            if old[place + length] != new[at + length]:
                break
            length += 1
        if length:
            yield place, at, length
            old_at = place + length
        at += length or 1


class Difference(Struct, frozen=True, gc=False):
    characters: Gap
    tokens: int
    """Of the new text in it."""


@lru_cache(4_096)
def differences(tokenizer: Tokenizer, old: str, new: str) -> tuple[Difference, ...]:
    old_lines, new_lines = old.splitlines(keepends=True), new.splitlines(keepends=True)
    found = []
    for lines in _in_characters(old_lines, new_lines, 0, 0):
        before, after = old[lines.old_start : lines.old_end], new[lines.start : lines.end]
        head = cut_before(after, Prefix.similarity(before, after))
        same_end = Postfix.similarity(before[head:], after[head:])
        tail = len(after) - cut_after(after, len(after) - same_end)
        before, after = before[head : len(before) - tail], after[head : len(after) - tail]
        old_start, start = lines.old_start + head, lines.start + head
        old_tokens, new_tokens = (
            split_short(tokenizer, t) if len(t) < REACH else tokenizer.split(t) for t in (before, after)
        )
        short = len(old_tokens) + len(new_tokens) < 60
        token_gaps = list(gaps(old_tokens, new_tokens))
        changed = sum(gap.end - gap.start + gap.old_end - gap.old_start for gap in token_gaps)
        if not short and changed > (1 - _RELATED) * (len(old_tokens) + len(new_tokens)):
            token_gaps = [Gap(0, len(old_tokens), 0, len(new_tokens))]
        for gap, characters in zip(
            token_gaps, _in_characters(old_tokens, new_tokens, old_start, start, token_gaps), strict=True
        ):
            found.append(Difference(characters, gap.end - gap.start))
    return tuple(found)


def _in_characters(
    old: list[str], new: list[str], old_start: int, start: int, found: list[Gap] | None = None
) -> Iterator[Gap]:
    old_offsets = list(accumulate(map(len, old), initial=old_start))
    offsets = list(accumulate(map(len, new), initial=start))
    for gap in gaps(old, new) if found is None else found:
        yield Gap(old_offsets[gap.old_start], old_offsets[gap.old_end], offsets[gap.start], offsets[gap.end])
