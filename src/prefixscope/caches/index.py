"""Earlier prompts in sorted order, so that the longest shared prefix is always with a neighbour."""

from bisect import bisect_left

from msgspec import Struct

from prefixscope.caches.call import Call
from prefixscope.prompts.blocks import Store
from prefixscope.prompts.divergence import shared_size
from prefixscope.prompts.prompt import Path, extends


class Stored(Struct, eq=False, gc=False):
    call: Call
    key: tuple[Path, Path]
    expires: float
    kept: int
    """How many of its tokens are still cached."""
    units: tuple[int, ...] = ()


Match = tuple[Stored, float]
"""An earlier prompt and the size of the prefix shared with it."""


class PrefixIndex:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys: list[tuple[Path, Path]] = []
        self._stored: list[Stored] = []

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, new: Stored, now: float) -> tuple[list[Match], Stored | None]:
        """Store a prompt. Returns its live neighbours, the closest first, and any that it extends and replaces."""
        keys, stored, prompt = self._keys, self._stored, new.call.prompt
        place = bisect_left(keys, new.key)
        while place < len(keys) and stored[place].expires < now:
            del keys[place], stored[place]
        while place and stored[place - 1].expires < now:
            place -= 1
            del keys[place], stored[place]
        matches = []
        replaced = None
        for at in (place - 1, place):
            if 0 <= at < len(keys):
                other = stored[at].call.prompt
                matches.append((stored[at], shared_size(self._store, other, prompt)))
                if other.opening.end is prompt.opening.end and extends(prompt.history, other.history):
                    replaced = at
        if len(matches) == 2 and (matches[1][1], matches[1][0].call.request.index) > (
            matches[0][1],
            matches[0][0].call.request.index,
        ):
            matches.reverse()
        if replaced is None:
            keys.insert(place, new.key)
            stored.insert(place, new)
            return matches, None
        old = stored[replaced]
        keys[replaced], stored[replaced] = new.key, new
        return matches, old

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
