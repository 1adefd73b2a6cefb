"""Earlier prompts in sorted order, so that the longest shared prefix is always with a neighbour."""

from bisect import bisect_left

from msgspec import Struct

from prefixscope.caches.call import Call
from prefixscope.prompts.blocks import Store
from prefixscope.prompts.divergence import common_blocks, shared_size
from prefixscope.prompts.prompt import Node, Path, Prompt

_LONGEST_TURN = 12
"""In blocks. A prompt that has grown by more is found by searching."""


class Stored(Struct, eq=False, gc=False):
    call: Call
    expires: float
    kept: int
    """How many of its tokens are still cached."""
    units: tuple[int, ...] = ()

    def __lt__(self, other: "Stored") -> bool:
        """Equal prompts have no order."""
        return False


class _Slot(Struct, order=True, gc=False):
    opening: Path
    history: Path
    entry: Stored


def _slot(entry: Stored) -> _Slot:
    return _Slot(entry.call.prompt.opening.path, entry.call.prompt.history, entry)


def _continues(prompt: Prompt, start: Prompt, common: int) -> bool:
    return prompt.opening.end is start.opening.end and common == len(start.opening.path) + len(start.history)


class PrefixIndex:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._slots: list[_Slot] = []
        self._tips: dict[Node, _Slot] = {}
        """By the end of their history, prompts that no other continues. One that does can take their place."""

    def add(self, new: Stored, now: float) -> tuple[Stored | None, float, Stored | None]:
        """Store a prompt. Returns the closest live one, the size shared with it, and any that it replaces."""
        prompt, tips = new.call.prompt, self._tips
        for node in prompt.history[: -_LONGEST_TURN - 1 : -1]:
            if node in tips:
                old = tips[node].entry
                if old.call.prompt.opening.end is not prompt.opening.end or old.expires < now:
                    break
                slot = tips[prompt.history[-1]] = tips.pop(node)
                slot.history, slot.entry = prompt.history, new
                return old, old.call.prompt.size, old
        return self._insert(_slot(new), now)

    def _insert(self, new: _Slot, now: float) -> tuple[Stored | None, float, Stored | None]:
        slots, prompt = self._slots, new.entry.call.prompt
        place = bisect_left(slots, new)
        while place < len(slots) and slots[place].entry.expires < now:
            self._delete(place)
        while place and slots[place - 1].entry.expires < now:
            self._delete(place := place - 1)

        closest = replaced = None
        most, shared, is_tip = -1, 0.0, bool(new.history)
        for at, slot in enumerate(slots[(start := place and place - 1) : place + 1], start):
            entry, other = slot.entry, slot.entry.call.prompt
            blocks = common_blocks(other, prompt)
            if _continues(prompt, other, blocks):
                replaced = at
            is_tip = is_tip and not _continues(other, prompt, blocks)
            if blocks > most:
                closest, most = entry, blocks
            elif blocks == most and closest:  # only then do the tokens inside the next block decide
                shared, _, closest = max(self._ranked(closest, prompt), self._ranked(entry, prompt))
        if closest and not shared:
            shared = shared_size(self._store, closest.call.prompt, prompt)

        old = None
        if replaced is not None:
            old = self._delete(place := replaced)
        slots.insert(place, new)
        if is_tip:
            self._tips[new.history[-1]] = new
        return closest, shared, old

    def _ranked(self, entry: Stored, prompt: Prompt) -> tuple[float, int, Stored]:
        return shared_size(self._store, entry.call.prompt, prompt), entry.call.request.index, entry

    def shared_with_others(self, entry: Stored) -> int | None:
        """How many of an entry's tokens another entry holds too. None once it has expired."""
        if (place := self._place(entry)) is None:
            return None
        others = [self._slots[at].entry for at in (place - 1, place + 1) if 0 <= at < len(self._slots)]
        call = entry.call
        return max(
            (min(o.kept, call.place(shared_size(self._store, o.call.prompt, call.prompt))) for o in others), default=0
        )

    def remove(self, entry: Stored) -> None:
        if (place := self._place(entry)) is not None:
            self._delete(place)

    def _delete(self, place: int) -> Stored:
        slot = self._slots.pop(place)
        if slot.history and self._tips.get(slot.history[-1]) is slot:
            del self._tips[slot.history[-1]]
        return slot.entry

    def _place(self, entry: Stored) -> int | None:
        place = bisect_left(self._slots, _slot(entry))
        return place if place < len(self._slots) and self._slots[place].entry is entry else None
