"""A prompt is an opening and a history, each a path through one shared tree of prefixes."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from msgspec import Struct

from prefixscope.prompts.blocks import Block, Kind, Store

TOOLS = "tools"
HISTORY = "history"
ASSISTANT = "assistant"

DEFAULT_LIFETIME = 0
Marks: TypeAlias = tuple[tuple[int, int], ...]
"""Cache markers in order: how many blocks each covers, and the lifetime it asks for in seconds."""

# Roles of blocks that a provider leaves out of the prefix, or puts elsewhere.
DEFERRED_TOOL = "deferred tool"
WEB_TOOL = "web tool"
BILLING = "billing"


Entries: TypeAlias = list[tuple[Block, int | None]]
"""Blocks, each with the lifetime of the marker on it."""


class Node(Struct, eq=False, gc=False):
    """A block after one particular run of blocks. Equal prefixes are the same node."""

    block: Block
    size: float
    """Of the path up to here; negative until it is sized."""
    position: int
    """As Anthropic's lookback counts them: adjacent tool calls are one, and so are adjacent results."""

    def __lt__(self, other: "Node") -> bool:
        """Sorting paths then puts those with the longest common prefix side by side."""
        mine, theirs = self.block, other.block
        return (mine.frame, mine.texts) < (theirs.frame, theirs.texts)


Path: TypeAlias = tuple[Node, ...]


def size_of(path: Path, depth: int | None = None) -> float:
    """The size of the first `depth` blocks, by default of all."""
    if depth is None:
        depth = len(path)
    return path[depth - 1].size if depth else 0.0


def common_depth(first: Path, second: Path) -> int:
    high = min(len(first), len(second))
    if not high or first[high - 1] is second[high - 1]:
        return high
    low = 0
    high = high - 1 if first[0] is second[0] else 0
    while low < high:
        middle = (low + high) // 2
        if first[middle] is second[middle]:
            low = middle + 1
        else:
            high = middle
    return low


def extends(path: Path, start: Path) -> bool:
    return not start or (len(path) >= len(start) and path[len(start) - 1] is start[-1])


class Opening(Struct, eq=False, gc=False):
    """The tools and the system text."""

    blocks: tuple[Block, ...]
    marks: Marks
    path: Path
    end: Node | None
    """Equal for openings that a cache cannot tell apart."""
    tool_count: int
    """How many of the first blocks are tools."""
    special: bool
    """It has a block that providers leave out or put elsewhere."""

    @property
    def tools(self) -> tuple[Block, ...]:
        """Wherever a provider or an edit has put them."""
        later = [block for block in self.blocks[self.tool_count :] if block.kind is Kind.TOOL]
        return self.blocks[: self.tool_count] + tuple(later)

    def entries(self, start: int = 0) -> Entries:
        """Its blocks from that one on."""
        entries: Entries = [(block, None) for block in self.blocks[start:]]
        for depth, lifetime in self.marks:
            if depth > start:
                entries[depth - start - 1] = (self.blocks[depth - 1], lifetime)
        return entries


class Setup(Struct, frozen=True, cache_hash=True, gc=False):
    """All that decides a request's rules, cache and price, apart from its text."""

    model: str
    url: str = ""
    parameters: tuple[tuple[str, str], ...] = ()
    has_tools: bool = False
    has_system: bool = False
    framed: bool = True
    """False for a plain-text completion, which gets no chat template."""


class Prompt(Struct, gc=False):
    setup: Setup
    opening: Opening
    history: Path
    marks: Marks
    """The markers in the history."""

    @property
    def size(self) -> float:
        end, history = self.opening.end, self.history
        return (end.size if end else 0.0) + (history[-1].size if history else 0.0)

    @property
    def blocks(self) -> list[Block]:
        return [*self.opening.blocks, *(node.block for node in self.history)]

    def block_at(self, index: int) -> Block | None:
        if (depth := index - len(self.opening.blocks)) < 0:
            return self.opening.blocks[index]
        return self.history[depth].block if depth < len(self.history) else None


_SPECIAL_ROLES = frozenset((DEFERRED_TOOL, WEB_TOOL, BILLING))
_GROUPED_KINDS = (Kind.CALL, Kind.RESULT)


class Tree:
    """Interns nodes and openings."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._nodes: dict[tuple[Node | None, int], Node] = {}
        self._openings: dict[tuple[tuple[Block, ...], Marks], Opening] = {}

    def fork(self) -> "Tree":
        """A tree that knows this one's nodes, and whose own go away with it."""
        fork = Tree(self.store)
        fork._nodes = self._nodes.copy()
        return fork

    def extend(self, path: Path, blocks: Iterable[Block]) -> Path:
        nodes = self._nodes
        added = []
        last = path[-1] if path else None
        for block in blocks:
            node = nodes.get(key := (last, block.key))
            if node is None:
                if last is None:
                    node = Node(block, block.size, 1)
                else:
                    size = last.size + block.size if last.size >= 0 and block.size >= 0 else -1.0
                    grouped = block.kind is last.block.kind and block.kind in _GROUPED_KINDS
                    node = Node(block, size, last.position if grouped else last.position + 1)
                nodes[key] = node
            added.append(node)
            last = node
        return path + tuple(added)

    def opening(self, blocks: tuple[Block, ...], marks: Marks, same_tools: Opening | None = None) -> Opening:
        """The opening of these blocks. `same_tools` is one that starts with the same tools, to save looking."""
        if (opening := self._openings.get((blocks, marks))) is not None:
            return opening
        known = same_tools.tool_count if same_tools else 0
        path = self.extend(same_tools.path[:known] if same_tools else (), blocks[known:])
        special = bool(same_tools and same_tools.special)
        tool_count = known
        for block in blocks[known:]:
            special = special or block.role in _SPECIAL_ROLES
        while tool_count < len(blocks) and blocks[tool_count].kind is Kind.TOOL:
            tool_count += 1
        opening = Opening(blocks, marks, path, path[-1] if path else None, tool_count, special)
        self._openings[blocks, marks] = opening
        return opening

    def marked_opening(self, blocks: Iterable[tuple[Block | None, int | None]]) -> Opening:
        """Each block comes with its marker's lifetime or None. A dropped block's marker moves back."""
        kept: list[Block] = []
        marks: dict[int, int] = {}
        for block, lifetime in blocks:
            if block is not None:
                kept.append(block)
            if lifetime is not None and kept:
                marks.setdefault(len(kept), lifetime)
        return self.opening(tuple(kept), tuple(marks.items()))


class HistoryMap:
    """Replaces or drops each block of many histories, at a cost for each distinct node rather than for each request."""

    def __init__(self, tree: Tree, change: Callable[[Block], Block | None]) -> None:
        self._tree = tree
        self._change = change
        self._known: dict[Node, tuple[Path, int]] = {}

    def path(self, history: Path) -> Path:
        done = len(history)
        while done and history[done - 1] not in self._known:
            done -= 1
        longer, depth = self._known[history[done - 1]] if done else ((), 0)
        start = longer[:depth]
        blocks: list[Block] = []
        depths = []
        previous = start[-1].block if start else None
        for node in history[done:]:
            if (block := self._change(node.block)) is not None:
                if not block.opens and history[0].block.opens and (previous is None or previous.role != block.role):
                    block = self._tree.store.opening_a_message(block)
                blocks.append(previous := block)
            depths.append(depth + len(blocks))
        path = self._tree.extend(start, blocks)
        for node, depth in zip(history[done:], depths, strict=True):
            self._known[node] = (path, depth)
        return path

    def marks(self, history: Path, marks: Marks) -> Marks:
        """Where the markers of a history that went through `path` now stand."""
        return tidy_marks([(self._known[history[depth - 1]][1], lifetime) for depth, lifetime in marks])


def markable_depth(history: Path, depth: int | None = None) -> int:
    """The nearest place at or before a depth, by default the end, that can take a marker: thinking cannot."""
    depth = len(history) if depth is None else depth
    while depth and history[depth - 1].block.kind is Kind.THINKING:
        depth -= 1
    return depth


def turn_end(history: Path) -> int:
    """How many blocks come before a prefill, which is a reply's start at the end of a prompt."""
    depth = len(history)
    while depth and history[depth - 1].block.role == ASSISTANT:
        depth -= 1
    return depth


def tidy_marks(marks: Sequence[tuple[int, int]]) -> Marks:
    """In order, one for each block, and none before the first."""
    if len(marks) == 1 and marks[0][0] > 0:
        return (marks[0],)
    return tuple(sorted({depth: lifetime for depth, lifetime in marks if depth > 0}.items()))
