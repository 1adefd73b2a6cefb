"""Why a cache would not serve a prefix even if the prompt were intact."""

from collections.abc import Iterator

from prefixscope.caches.breakpoints import effective_marks, lowest_reach, reaches
from prefixscope.caches.call import Call
from prefixscope.diagnosis.causes import NEGLIGIBLE, Blame, Cause
from prefixscope.prompts.prompt import HISTORY, common_depth, extends, size_of
from prefixscope.words import seconds

_UNSET = "(not set)"
_NOT_IN_PROMPT = frozenset(("engine", "retention", "inference_geo", "cache_mode", "cache_prompt"))


_Entries = list[tuple[float, int]]
"""The size up to each marker, and the lifetime that it asks for."""


def find_obstacles(call: Call, earlier: Call, reusable: float, intact: bool) -> list[Blame]:
    """`reusable` is the size of the earlier prompt that the later one could have read."""
    rules = call.route.rules
    found = list(_setup_changes(call, earlier))
    if found and not found[0].size:
        return found
    if earlier.place(reusable) < rules.minimum:
        short = Blame(
            Cause.BELOW_MINIMUM, None, f"minimum {rules.minimum:,} tokens", f"{earlier.place(reusable):,} tokens"
        )
        return [*found, short] if reusable >= max(NEGLIGIBLE, rules.step) else found

    lifetime = earlier.route.lifetime
    marker_faults = []
    if rules.kind == "breakpoint":
        theirs = _entries(earlier)
        entry, asked = _deepest_entry(earlier, theirs, reusable)
        lifetime = earlier.route.marker_lifetime(asked)
        if call.request.markers_logged:
            marker_faults = list(_marker_faults(call, earlier, theirs, reusable, entry, intact))
    idle = call.request.time - earlier.request.time
    if idle > lifetime:
        found.append(Blame(Cause.EXPIRED, None, f"lifetime {seconds(lifetime)}", f"idle for {seconds(idle)}"))
    elif rules.waits_for_reply:
        found += concurrent_write(call, earlier)
    return found + marker_faults


def suspects(call: Call, earlier: Call) -> list[Blame]:
    """Differences whose effect the provider does not document. They are named only when it reported a miss."""
    old, new = earlier.route.parameters, call.route.parameters
    changed = [name for name in sorted({*old, *new} - _NOT_IN_PROMPT) if old.get(name) != new.get(name)]
    return concurrent_write(call, earlier) or [_parameter(Cause.PARAMETER_CHANGED, n, old, new, 0) for n in changed[:1]]


def concurrent_write(call: Call, earlier: Call) -> list[Blame]:
    waited, needed = call.request.time - earlier.request.time, earlier.request.first_token
    if not needed or waited >= needed or not call.request.timed:
        return []
    return [Blame(Cause.CONCURRENT_WRITE, None, f"reply began after {needed:.2f} s", f"sent after {waited:.2f} s")]


def _setup_changes(call: Call, earlier: Call) -> Iterator[Blame]:
    route, rules = call.route, call.route.rules
    if route is earlier.route:
        return
    if route.server != earlier.route.server:
        differs = 0 if route.server[0] != earlier.route.server[0] else 1
        yield Blame(Cause.MODEL_CHANGED, None, earlier.route.server[differs], route.server[differs])
        return
    old, new = earlier.route.parameters, route.parameters
    if old.get(rules.key_parameter) != new.get(rules.key_parameter):
        yield _parameter(Cause.CACHE_KEY_CHANGED, rules.key_parameter, old, new, 0)
    opening = call.prompt.opening
    starts = {"tools": 0.0, "system": size_of(opening.path, opening.tool_count), "messages": size_of(opening.path)}
    changed = [(starts[level], name) for name, level in rules.invalidates.items() if old.get(name) != new.get(name)]
    if changed:
        yield _parameter(Cause.PARAMETER_CHANGED, min(changed)[1], old, new, min(changed)[0])


def _parameter(cause: Cause, name: str, old: dict[str, str], new: dict[str, str], size: float) -> Blame:
    if cause is Cause.CACHE_KEY_CHANGED:  # a salt is a secret
        return Blame(
            cause, None, f"{name} {'set' if name in old else _UNSET}", "another" if name in new else _UNSET, 0, name
        )
    return Blame(cause, None, f"{name}: {old.get(name, _UNSET)}", f"{name}: {new.get(name, _UNSET)}", size, name)


def _entries(call: Call) -> _Entries:
    opening, history = call.prompt.opening.path, call.prompt.history
    in_opening, in_history = effective_marks(call)
    start = size_of(opening)
    entries = [(opening[depth - 1].size, asked) for depth, asked in in_opening]
    return entries + [(start + history[depth - 1].size, asked) for depth, asked in in_history]


def _deepest_entry(earlier: Call, entries: _Entries, reusable: float) -> tuple[float, int]:
    for entry in reversed(entries):
        if entry[0] <= reusable + 1e-6 and earlier.place(entry[0]) >= earlier.route.rules.minimum:
            return entry
    return 0.0, 0


def _marker_faults(
    call: Call, earlier: Call, theirs: _Entries, reusable: float, entry: float, intact: bool
) -> Iterator[Blame]:
    mine = _entries(call)
    if not mine or not theirs:
        yield Blame(Cause.NO_BREAKPOINT, None, f"{len(theirs)} markers", f"{len(mine)} markers")
        return
    opening = size_of(call.prompt.opening.path)
    covered = min(entry, mine[-1][0]) if intact else entry
    if reusable - covered > NEGLIGIBLE:
        section = HISTORY if covered >= size_of(earlier.prompt.opening.path) - 1e-6 else "system"
        before = f"last usable marker at token {earlier.place(covered):,}" if covered else "no marker inside it"
        yield Blame(
            Cause.BREAKPOINT_MISPLACED, section, before, f"{earlier.place(reusable):,} tokens reusable", covered
        )
        return
    in_opening, in_history = effective_marks(call)
    old, new = earlier.prompt.history, call.prompt.history
    if entry > size_of(earlier.prompt.opening.path) + 1e-6:
        depth = max((at for at, _ in effective_marks(earlier)[1] if at <= common_depth(old, new)), default=0)
        later = [at for at, _ in in_history if at >= depth]
        if depth and (intact or extends(new, old)) and later and lowest_reach(call, later[0]) > depth:
            yield _too_far(call, new[later[0] - 1].position - new[depth - 1].position, opening)
    elif intact and entry and in_history:
        depth = max(at for at, _ in effective_marks(earlier)[0] if size_of(earlier.prompt.opening.path, at) <= entry)
        if not reaches(call, depth, in_opening, in_history):
            yield _too_far(call, new[in_history[0][0] - 1].position + len(call.prompt.opening.path) - depth, 0)


def _too_far(call: Call, positions: int, size: float) -> Blame:
    reach = f"a marker looks back {call.route.rules.lookback} positions"
    return Blame(Cause.LOOKBACK_EXCEEDED, HISTORY, reach, f"the entry is {positions} behind", size)
