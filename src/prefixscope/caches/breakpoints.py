"""Breakpoint caches: an entry exists only where a request marked one, and is found only from a marker near it."""

from collections import defaultdict

from msgspec import Struct

from prefixscope.caches.call import Call
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import ASSISTANT, DEFAULT_LIFETIME, Marks, Node, turn_end

_TOOL = Kind.TOOL  # looking an enum's member up is slow


class Entry(Struct, gc=False):
    tokens: int
    ready: float
    expires: float
    lifetime: float


def effective_marks(call: Call) -> tuple[Marks, Marks]:
    """The markers in the opening and in the history at which the request writes."""
    prompt, route = call.prompt, call.route
    opening, history = prompt.opening.marks, prompt.marks
    room = route.rules.most_markers
    if route.implicit_markers:
        depth = turn_end(prompt.history)
        if not depth:
            opening = _with_mark(opening, len(prompt.opening.path))
        history = _with_mark(history, depth)
    if (excess := len(opening) + len(history) - room) > 0:
        return opening[excess:], history[-room:]
    return opening, history


def _with_mark(marks: Marks, depth: int) -> Marks:
    if not depth or any(marked == depth for marked, _ in marks):
        return marks
    return tuple(sorted((*marks, (depth, DEFAULT_LIFETIME))))


def lowest_reach(call: Call, depth: int) -> int:
    """The fewest blocks that an entry can cover and still be found from a marker `depth` blocks into the history.

    Zero or less reaches into the opening: zero is its end.
    """
    history, rules = call.prompt.history, call.route.rules
    if rules.implicit_markers:
        if not call.route.implicit_markers:
            return depth
        messages = 0
        while depth > 1 and messages < rules.lookback:
            block = history[depth - 1].block
            messages += block.opens and block.role != ASSISTANT
            depth -= 1
        return max(1, depth - 1)
    floor = history[depth - 1].position - rules.lookback
    if floor < 1:
        return floor + 1
    depth -= rules.lookback - 1
    while history[depth - 2].position > floor:
        depth -= 1
    return depth


class BreakpointCache:
    def __init__(self) -> None:
        self._in_openings: dict[int, dict[Node, Entry]] = defaultdict(dict)
        self._opening_depths: list[int] = []
        self._in_histories: dict[tuple[int, Node | None], dict[Node, Entry]] = defaultdict(dict)

    def serve(self, call: Call) -> None:
        prompt, route, request = call.prompt, call.route, call.request
        opening, history, now, scale = prompt.opening, prompt.history, request.time, request.scale
        rules, scopes = route.rules, route.scopes
        opening_marks, marks = effective_marks(call)
        entries = self._in_histories[scopes[2], opening.end]
        hit = self._find_in_history(call, entries, marks) if entries else None
        hit = hit or self._find_in_opening(call, opening_marks, marks)
        read = 0
        if hit:
            read = call.read = hit.tokens if hit.tokens < call.total else call.total
            hit.expires = now + hit.lifetime

        # Markers inside what was read cost nothing, yet keep their entries alive.
        ready = now + request.first_token if request.first_token and rules.waits_for_reply else now
        written = written_long = read
        before: float = route.lead
        for path, path_marks in ((opening.path, opening_marks), (history, marks)):
            for depth, asked in path_marks:
                node = path[depth - 1]
                tokens = round((before + node.size) * scale)
                if tokens < rules.minimum:
                    continue
                stored = entries if path is history else self._in_openings[scopes[node.block.kind is not _TOOL]]
                lifetime = route.marker_lifetime(asked) if asked else route.lifetime
                if (entry := stored.get(node)) is None or entry.expires < now:
                    stored[node] = Entry(tokens, ready, now + lifetime, lifetime)
                    if path is not history and depth not in self._opening_depths:
                        self._opening_depths = sorted([*self._opening_depths, depth], reverse=True)
                else:
                    entry.expires = now + entry.lifetime
                if entry is hit and hit:
                    written = written_long = read
                elif tokens > written:
                    written = tokens
                    if lifetime == rules.long_lifetime:
                        written_long = tokens
            before += route.gap + (opening.end.size if opening.end else 0)
        call.write, call.write_long = written - read, written_long - read

    def _find_in_history(self, call: Call, entries: dict[Node, Entry], marks: Marks) -> Entry | None:
        history, now, implicit = call.prompt.history, call.request.time, call.route.rules.implicit_markers
        if implicit:  # it looks at more markers than it writes at
            marks = tuple(sorted({*marks, *call.prompt.marks}))
        best, best_depth = None, 0
        for marked, _ in reversed(marks):
            depth, lowest = marked, lowest_reach(call, marked)
            while depth > best_depth and depth >= lowest:
                if (node := history[depth - 1]) in entries:
                    live = (entry := entries[node]).ready <= now <= entry.expires
                    if live and (not implicit or depth == marked or history[depth].block.opens):
                        best, best_depth = entry, depth
                depth -= 1
        return best

    def _find_in_opening(self, call: Call, opening_marks: Marks, marks: Marks) -> Entry | None:
        path, scopes, now = call.prompt.opening.path, call.route.scopes, call.request.time
        for depth in self._opening_depths:
            if depth <= len(path):
                node = path[depth - 1]
                entry = self._in_openings[scopes[node.block.kind is not _TOOL]].get(node)
                if entry and entry.ready <= now <= entry.expires and reaches(call, depth, opening_marks, marks):
                    return entry
        return None


def reaches(call: Call, depth: int, opening_marks: Marks, marks: Marks) -> bool:
    """Whether a request looks at the place `depth` blocks into its opening."""
    prompt = call.prompt
    end = len(prompt.opening.path)
    if call.route.rules.implicit_markers:
        return (call.route.implicit_markers and depth == end) or any(at == depth for at, _ in prompt.opening.marks)
    for marked, _ in opening_marks:
        if 0 <= marked - depth < call.route.rules.lookback:
            return True
    return bool(marks) and lowest_reach(call, marks[0][0]) <= depth - end
