"""Earlier prompts in sorted order, so that the longest shared prefix is always with a neighbour."""

from bisect import bisect_left

from msgspec import Struct

from prefixscope.caches.call import Call
from prefixscope.prompts.blocks import Store
from prefixscope.prompts.divergence import common_blocks, shared_size
from prefixscope.prompts.prompt import Path


class Stored(Struct, eq=False, gc=False):
    call: Call
    key: tuple[Path, Path]
    expires: float
    kept: int
    """How many of its tokens are still cached."""
    units: tuple[int, ...] = ()


class PrefixIndex:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys: list[tuple[Path, Path]] = []
        self._stored: list[Stored] = []

    def add(self, new: Stored, now: float) -> tuple[Stored | None, float, Stored | None]:
        """Store a prompt. Returns the closest live one, the size shared with it, and any that it replaces."""
        keys, stored, prompt = self._keys, self._stored, new.call.prompt
        place = bisect_left(keys, new.key)
        while place < len(keys) and stored[place].expires < now:
            del keys[place], stored[place]
        while place and stored[place - 1].expires < now:
            place -= 1
            del keys[place], stored[place]
        closest = replaced = None
        most, shared = -1, 0.0
        for at in range(max(0, place - 1), min(place + 1, len(keys))):
            entry = stored[at]
            other = entry.call.prompt
            blocks = common_blocks(other, prompt)
            if other.opening.end is prompt.opening.end and blocks == len(other.opening.path) + len(other.history):
                replaced = at
            if blocks > most:
                closest, most = entry, blocks
            elif blocks == most and closest:  # only then do the tokens inside the next block decide
                sizes = [
                    (shared_size(self._store, e.call.prompt, prompt), e.call.request.index, e) for e in (closest, entry)
                ]
                shared, _, closest = max(sizes)
        if closest and not shared:
            shared = shared_size(self._store, closest.call.prompt, prompt)
        if replaced is None:
            keys.insert(place, new.key)
            stored.insert(place, new)
            return closest, shared, None
        old = stored[replaced]
        keys[replaced], stored[replaced] = new.key, new
        return closest, shared, old

    def shared_with_others(self, entry: Stored) -> int | None:
        """How many of an entry's tokens another entry holds too. None once it has expired."""
        if (place := self._place(entry)) is None:
            return None
        others = [self._stored[at] for at in (place - 1, place + 1) if 0 <= at < len(self._stored)]
        call = entry.call
        return max(
            (min(o.kept, call.place(shared_size(self._store, o.call.prompt, call.prompt))) for o in others), default=0
        )

    def remove(self, entry: Stored) -> None:
        if (place := self._place(entry)) is not None:
            del self._keys[place], self._stored[place]

    def _place(self, entry: Stored) -> int | None:
        place = bisect_left(self._keys, entry.key)
        return place if place < len(self._keys) and self._stored[place] is entry else None
