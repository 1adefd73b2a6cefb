"""Caches that need no markers: fixed intervals, best-effort checkpoints, and engines bound by capacity."""

from bisect import bisect_right

from prefixscope.caches.call import Call
from prefixscope.caches.index import PrefixIndex, Stored
from prefixscope.caches.rules import Rules
from prefixscope.prompts.blocks import Block, Kind, Store
from prefixscope.prompts.divergence import shared_start
from prefixscope.prompts.prompt import ASSISTANT, extends

_SLOT_SIMILARITY = 0.1


def usable(rules: Rules, shared: int, total: int) -> int:
    """How much of a live prefix the provider serves, leaving its minimum aside."""
    return max(0, min(shared, total - rules.held_back)) // rules.step * rules.step


class IntervalCache:
    """Serves the longest live prefix, rounded down to the provider's step. One serves one scope."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._index = PrefixIndex(store)

    def serve(self, call: Call) -> None:
        route, now = call.route, call.request.time
        new = Stored(call, now + route.lifetime, call.total)
        read = usable(route.rules, self._shared(new, *self._index.add(new, now)), call.total)
        if read >= route.rules.minimum:
            call.read = read

    def _shared(self, new: Stored, closest: Stored | None, size: float, replaced: Stored | None) -> int:
        return self._held(new.call, closest, size) if closest else 0

    def _held(self, call: Call, entry: Stored, size: float) -> int:
        """How many of the request's tokens an entry holds, given the size of the prefix that their prompts share."""
        earlier = entry.call
        tokens = earlier.place(size)
        if tokens > entry.kept or call.route.rules.caches_reply == "never" or entry.kept < earlier.total:
            return min(tokens, entry.kept)
        if earlier.prompt.opening.end is call.prompt.opening.end and extends(
            call.prompt.history, earlier.prompt.history
        ):
            return tokens + round(self._echoed_reply(earlier, call) * call.request.scale)
        return tokens

    def _echoed_reply(self, earlier: Call, call: Call) -> float:
        """The size of the earlier reply that comes back unchanged. One that was not logged is taken to."""
        reply, usage = earlier.request.reply, earlier.request.usage
        echo: list[Block] = []
        for node in call.prompt.history[len(earlier.prompt.history) :]:
            if node.block.role != ASSISTANT:
                break
            echo.append(node.block)
        if call.route.rules.caches_reply == "tool_calls" and Kind.CALL not in [block.kind for block in echo]:
            return 0.0
        size = 0.0
        for index, block in enumerate(echo if reply is None else echo[: len(reply)]):
            if reply is not None and reply[index].content != block.content:
                if block.kind is reply[index].kind and block.kind is not Kind.THINKING:
                    size += shared_start(self._store, reply[index], block)[0]
                break
            size += block.size
        return min(size, earlier.route.closing + usage.output) if usage and usage.output is not None else size


class CheckpointCache(IntervalCache):
    """Serves only whole stored units: an earlier input, its reply, or a prefix that two requests were seen to share."""

    def _shared(self, new: Stored, closest: Stored | None, size: float, replaced: Stored | None) -> int:
        call = new.call
        new.units = (call.place(call.prompt.size),)
        if closest is None:
            return 0
        shared, held = closest.call.place(size), self._held(call, closest, size)
        inside = closest.units[: bisect_right(closest.units, shared + 1)]
        if inside[-1:] != (shared,):
            closest.units = tuple(sorted((*closest.units, shared)))
        new.units = tuple(sorted({*inside, shared, *new.units}))
        return held if held > shared else inside[-1] if inside else 0


class CapacityCache(IntervalCache):
    """Keeps prompts until it runs out of tokens or slots, and then drops the least recently used, from their ends."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._by_age: dict[Stored, None] = {}
        self._tokens = 0

    def _shared(self, new: Stored, closest: Stored | None, size: float, replaced: Stored | None) -> int:
        call, rules = new.call, new.call.route.rules
        shared = super()._shared(new, closest, size, replaced)
        if not (rules.capacity or rules.slots):
            return shared
        if replaced:
            del self._by_age[replaced]
        elif rules.slots and closest and shared > _SLOT_SIMILARITY * call.total:
            self._drop(closest, closest.kept)  # a similar prompt's slot is overwritten
        self._by_age[new] = None
        self._tokens += call.total - (min(closest.kept, closest.call.place(size)) if closest else 0)
        self._tokens -= replaced.call.route.closing if replaced and replaced.kept == replaced.call.total else 0
        while rules.slots and len(self._by_age) > rules.slots:
            oldest = next(iter(self._by_age))
            self._drop(oldest, oldest.kept)
        while rules.capacity and self._tokens > rules.capacity and self._by_age:
            self._drop(next(iter(self._by_age)), self._tokens - rules.capacity)
        return shared

    def _drop(self, entry: Stored, tokens: int) -> None:
        """Free up to that many tokens from an entry's end."""
        own = max(0, entry.kept - (self._index.shared_with_others(entry) or 0))
        self._tokens -= min(own, tokens)
        if own > tokens:
            entry.kept -= tokens
        else:
            self._index.remove(entry)
            del self._by_age[entry]
