"""Compare two prompts: every change in prompt order, and which tokens are sent again."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence, Set
from contextlib import suppress

from msgspec import Struct
from rapidfuzz.distance import Prefix

from prefixscope.diagnosis.alignment import Gap, differences, gaps
from prefixscope.diagnosis.causes import Blame, Cause
from prefixscope.dialects.wire import parse
from prefixscope.prompts.blocks import Block, Kind, Piece, Store
from prefixscope.prompts.divergence import Parting, find_parting
from prefixscope.prompts.prompt import ASSISTANT, HISTORY, TOOLS, Opening, Prompt, common_depth, extends, size_of

SUMMARY = re.compile(
    r"continued from a previous conversation|<summary>"
    r"|(?:conversation|chat|history) (?:summary|so far|was summari[sz]ed)"
    r"|summary of (?:the |our |this )?(?:\w+ )?(?:conversation|work|turns|messages|session)|context checkpoint"
    r"|produced a summary|对话摘要|对话总结|之前的?对话",
    re.IGNORECASE,
)
_COMPACTED = 0.7
"""A summary that leaves more of the history than this is being rewritten as it goes, which is no compaction."""


class Cell(Struct, eq=False, gc=False):
    """A piece at its place in a prompt."""

    block: Block
    piece: Piece
    index: int
    """Of the block in the prompt."""
    part: int
    """Of the piece in the block."""
    start: float
    """The size of all before it and its message's frame."""
    size: float
    """Of all before the piece."""
    end: float

    @property
    def opens(self) -> bool:
        return self.block.opens and not self.part

    def share(self, characters: int) -> float:
        """Roughly the size of that many of its characters."""
        return (self.end - self.size) * characters / len(self.piece.text)


def cells(blocks: Iterable[Block], index: int = 0, size: float = 0.0) -> list[Cell]:
    found = []
    for at, block in enumerate(blocks, index):
        start, inside, part = size, size + len(block.frame), 0
        for piece in block.pieces:
            end = inside + piece.tokens * piece.weight
            found.append(Cell(block, piece, at, part, start, inside, end))
            start, inside, part = end, end, part + 1
        size += block.size
    return found


def _tool_cells(opening: Opening) -> list[Cell]:
    return [cell for cell in cells(opening.blocks) if cell.block.kind is Kind.TOOL]


def _text_cells(opening: Opening) -> list[Cell]:
    start = opening.tool_count
    found = cells(opening.blocks[start:], start, size_of(opening.path, start))
    return [cell for cell in found if cell.block.kind is not Kind.TOOL]


class Comparison:
    """`continues` says that `after` is a later turn of `before`'s conversation, and so should hold its history."""

    def __init__(self, store: Store, before: Prompt, after: Prompt, continues: bool, varying: Set[str]) -> None:
        self.before, self.after = before, after
        self.parting: Parting = find_parting(store, before, after)
        self.changes: list[Blame] = []
        self.edited: list[tuple[Cell, Cell | None]] = []
        """The cells that were not sent before, each with the one that it is a version of."""
        self.end = self.parting.size
        """Nothing after this size was sent before."""
        self._store = store
        self._varying = varying
        same_opening = before.opening.end is after.opening.end
        self.appends = same_opening and _only_appends(before, after)
        if self.appends or (same_opening and not continues):
            return
        if same_opening or self._compare_openings(continues):
            self._compare_rest(continues, same_opening)
        self.changes.sort(key=lambda change: change.size)

    def _compare_rest(self, continues: bool, same_opening: bool) -> None:
        before, after = self.before, self.after
        depth = common_depth(before.history, after.history)
        self.end = max(self.end, size_of(after.opening.path) + size_of(after.history, depth))
        unseen = any(node.block.stands_in for prompt in (before, after) for node in prompt.history[depth : depth + 1])
        if continues and not unseen and not _only_appends(before, after):
            self._compare_histories(depth)
        if not self.changes and not (unseen and same_opening):  # the same text, in other blocks or under other roles
            self._change(Cause.HISTORY_EDITED if same_opening else Cause.SYSTEM_EDITED, self.section, None, None, 0)

    @property
    def section(self) -> str:
        """The section of the first divergent token."""
        if self.changes and self.changes[0].section:
            return self.changes[0].section
        index, offset = self.parting.block, self.parting.offset
        for piece in self.after.opening.blocks[index].pieces if index < len(self.after.opening.blocks) else ():
            if (offset := offset - len(piece.text)) < 0:
                return piece.section or HISTORY
        return HISTORY

    def resent(self, start: float) -> float:
        """The size of what comes after `start` and was sent before."""
        size = max(0.0, self.end - start)
        for cell, original in self.edited:
            if cell.end <= start or cell.start >= self.end:
                continue
            if original is None:
                size -= min(cell.end, self.end) - max(cell.start, start)
            elif cell.start >= start or start <= self.parting.size + 1e-6:
                size -= self._new_size(cell, original)
            else:
                size -= self._new_size(cell, original) * (cell.end - start) / (cell.end - cell.start)
        return max(0.0, size)

    def _new_size(self, cell: Cell, original: Cell) -> float:
        found = differences(self._store.tokenizer, original.piece.text, cell.piece.text)
        return sum([difference.tokens for difference in found]) * cell.piece.weight

    def _change(self, cause: Cause, section: str | None, old: Cell | None, new: Cell | None, size: float) -> Blame:
        """Record a change, unless its cause and section have one already."""
        for change in self.changes:
            if change.cause is cause and (change.section == section or cause is Cause.SYSTEM_EDITED):
                return change
        before, after = (cell.piece.text if cell else "" for cell in (old, new))
        subject = next((cell.piece.name for cell in (new, old) if cell), "")
        self.changes.append(change := Blame(cause, section, before, after, max(size, self.parting.size), subject))
        return change

    def _compare_openings(self, continues: bool) -> bool:
        """False if they are two different prompts rather than versions of one."""
        before, after = self.before.opening, self.after.opening
        old_text, new_text = _text_cells(before), _text_cells(after)
        related = _alike(old_text, new_text, self._varying)
        old_tools, new_tools = before.tools, after.tools
        if old_tools == new_tools and before.tool_count == after.tool_count == len(new_tools):
            old_tools = new_tools = ()
        if not (related or continues):
            self.end = self.parting.size
            if not (new_tools and _alike(_tool_cells(before), _tool_cells(after), self._varying)):
                return False
        if set(old_tools) != set(new_tools):
            self._compare_tools(_tool_cells(before), _tool_cells(after))
        if new_tools:
            self._compare_tool_order(old_tools, new_tools)
        if related or continues:
            self._compare_system(old_text, new_text, related)
            return True
        self.end = max(self.end, _tool_cells(after)[-1].end if after.tool_count else 0)
        return False

    def _compare_tools(self, old: list[Cell], new: list[Cell]) -> None:
        by_name = {cell.piece.name: cell for cell in old}
        names = {cell.piece.name for cell in new}
        for cell in new:
            original = by_name.get(cell.piece.name)
            if original is None or original.piece is not cell.piece:
                reordered = original is not None and _same_json(original.piece.text, cell.piece.text)
                self.edited += [] if reordered else [(cell, original)]
                self._change(Cause.KEY_ORDER if reordered else Cause.TOOLS_CHANGED, TOOLS, original, cell, cell.size)
        for cell in old:
            if cell.piece.name not in names:
                self._change(Cause.TOOLS_CHANGED, TOOLS, cell, None, cell.size)
        for change in self.changes:
            change.others = max(0, len(names ^ by_name.keys()) - (not (change.before and change.after)))

    def _compare_tool_order(self, old: Sequence[Block], new: Sequence[Block]) -> None:
        old_names, names = [tool.name for tool in old], [tool.name for tool in new]
        common = set(old_names).intersection(names)
        old_order, order = [name for name in old_names if name in common], [name for name in names if name in common]
        if (at := Prefix.similarity(old_order, order)) < min(len(old_order), len(order)):
            opening = self.after.opening
            size = size_of(opening.path, opening.blocks.index(new[names.index(order[at])]))
            change = self._change(Cause.TOOLS_REORDERED, TOOLS, None, None, size)
            change.before, change.after = ", ".join(old_order), ", ".join(order)

    def _compare_system(self, old: list[Cell], new: list[Cell], related: bool) -> None:
        old_texts, new_texts = ([cell.piece.text for cell in side] for side in (old, new))
        for gap in gaps(old_texts, new_texts):
            removed, added = old[gap.old_start : gap.old_end], new[gap.start : gap.end]
            place = new[gap.start].size if gap.start < len(new) else size_of(self.after.opening.path)
            has_value = any(cell.piece.section in self._varying for cell in (*removed, *added))
            for original, cell in _pair(removed, added):
                if cell and cell.piece.text not in old_texts:
                    self.edited.append((cell, original))
                before, after = (either.piece.text.strip() if either else "" for either in (original, cell))
                if before == after and (has_value or not (original and cell)) and len(removed) + len(added) > 2:
                    continue  # only the line breaks around a value that came or went
                section = next(either.piece.section for either in (cell, original) if either)
                cause = Cause.VOLATILE_VALUE if related and section in self._varying else Cause.SYSTEM_EDITED
                self._change(cause, section, original, cell, cell.size if cell else place)

    def _compare_histories(self, depth: int) -> None:
        before, after = self.before, self.after
        start = size_of(after.opening.path) + size_of(after.history, depth)
        old, new = (
            cells([node.block for node in prompt.history[depth:]], len(prompt.opening.path) + depth, start)
            for prompt in (before, after)
        )
        found = list(gaps(*([(cell.block.role, cell.piece.text) for cell in side] for side in (old, new))))
        for at, gap in enumerate(found):
            # A reply that comes in ahead of the old prompt's last lines has pushed them on to the newest turn.
            replies = gap.start < gap.end and new[gap.start].block.role == ASSISTANT
            if replies and all(cell.block.role != ASSISTANT for cell in old[gap.old_start :]):
                found[at:] = [Gap(gap.old_start, len(old), gap.start, len(new))]
                break
        displaced = {cell.piece.text for gap in found for cell in old[gap.old_start : gap.old_end]}
        opening_turn = all(node.block.role != ASSISTANT for node in after.history[:depth])
        resent_end = len(new)
        for gap in found:
            removed, added = old[gap.old_start : gap.old_end], new[gap.start : gap.end]
            place = new[gap.start].start if gap.start < len(new) else after.size
            last = gap.old_end == len(old)
            originals = dict(self._explain(removed, added, place, last, opening_turn and not gap.start))
            fresh = [cell for cell in added if cell.piece.text not in displaced]
            self.edited += [(cell, originals.get(cell)) for cell in fresh]
            if gap.end == len(new):
                known = (at for at, cell in enumerate(added, 1) if cell in originals or cell.piece.text in displaced)
                resent_end = gap.start + max(known, default=0)
        if resent_end:
            self.end = max(self.end, new[resent_end - 1].end)

    def _explain(
        self, removed: list[Cell], added: list[Cell], place: float, last: bool, first: bool
    ) -> Iterator[tuple[Cell, Cell]]:
        """Name what happened in one gap of the history, and yield its cells that are versions of earlier ones."""
        lost = sum(cell.opens for cell in removed) - sum(cell.opens for cell in added)
        lost *= any(cell.piece.section is None and cell.block.kind is not Kind.THINKING for cell in removed)
        summary = next((cell for cell in added if SUMMARY.search(cell.piece.text[:600])), None)
        had_reply = any(cell.block.role == ASSISTANT and cell.block.kind is not Kind.THINKING for cell in removed)
        shorter = had_reply or len(self.after.history) < len(self.before.history)
        if (lost > 0 and (had_reply or (first and not last)) and (first or not last)) or (summary and shorter):
            spoken = next((cell for cell in removed if not cell.piece.section), None)
            change = self._change(Cause.HISTORY_TRIMMED, HISTORY, spoken, summary, place)
            change.expected = bool(summary) and len(self.after.history) < _COMPACTED * len(self.before.history)
            return
        # What ended the old prompt is gone, and the reply follows at once: it travels with the newest turn.
        travels = last and not had_reply and bool(added) and added[0].block.role == ASSISTANT
        moved = False
        for original, cell in _pair(removed, [] if travels else added):
            if original and cell:
                yield cell, original
                old_text, text = original.piece.text, cell.piece.text
                if _same_json(old_text, text):
                    self._change(Cause.KEY_ORDER, HISTORY, original, cell, cell.size)
                elif old_text.strip() != text.strip() or not any(other.piece.section for other in removed):
                    self._change(Cause.HISTORY_EDITED, cell.piece.section or HISTORY, original, cell, cell.size)
            elif original and original.block.kind is Kind.THINKING:
                self._change(Cause.REASONING_DROPPED, HISTORY, original, None, place)
            elif original and (original.piece.section or (travels and original.block.kind is Kind.TEXT)):
                moved = True
                self._change(Cause.CONTEXT_MOVED, original.piece.section or HISTORY, original, None, place)
            elif original or not (last or moved):
                self._change(Cause.HISTORY_EDITED, HISTORY, original, cell, cell.start if cell else place)


def _only_appends(before: Prompt, after: Prompt) -> bool:
    old, new = before.history, after.history
    if extends(new, old):
        return True
    # Plain text has no message to close, so its last block simply grows.
    growing = not after.setup.framed and len(new) >= len(old) and extends(new, old[:-1])
    return growing and new[len(old) - 1].block.text.startswith(old[-1].block.text)


def _pair(removed: list[Cell], added: list[Cell]) -> Iterator[tuple[Cell | None, Cell | None]]:
    """Match cells of the same sort in order. Those left over come alone, the removed ones first."""

    def sort(cell: Cell) -> Hashable:
        return cell.block.role, cell.block.kind, cell.piece.section, cell.piece.opaque and cell

    waiting: dict[Hashable, list[Cell]] = defaultdict(list)
    for cell in reversed(added):
        waiting[sort(cell)].append(cell)
    for original in removed:
        candidates = waiting[sort(original)]
        yield original, candidates.pop() if candidates else None
    left = {cell for candidates in waiting.values() for cell in candidates}
    yield from ((None, cell) for cell in added if cell in left)


def _alike(old: list[Cell], new: list[Cell], varying: Set[str]) -> bool:
    """Whether half the text that is not known to vary is shared."""
    sides = [[cell.piece.text for cell in side if cell.piece.section not in varying] for side in (old, new)]
    if sides[0] == sides[1]:
        return True
    old_parts, new_parts = (
        {part for text in side for part in re.split(r"\n|(?<=[.。!?,，]) ?", text)} for side in sides
    )
    length = max(sum(map(len, old_parts)), sum(map(len, new_parts)))
    if length < 2_000:  # in a short text, one edit can touch most sentences
        old_parts, new_parts = ({word for text in side for word in text.split()} for side in sides)
        length = max(sum(map(len, old_parts)), sum(map(len, new_parts)))
    return 2 * sum(map(len, old_parts & new_parts)) >= length


def _same_json(old: str, new: str) -> bool:
    """Whether two texts differ only in the key order of JSON, which fills a line or runs to the end."""
    if len(old) != len(new) or "{" not in old:
        return False
    start = old.find("\n{") + 1
    lines = [pair for pair in zip(old.split("\n"), new.split("\n"), strict=False) if pair[0] != pair[1]]
    for pairs in (lines, [(old[:start], new[:start]), (old[start:], new[start:])]):
        with suppress(ValueError, RecursionError):
            if all(first == second or parse(first) == parse(second) for first, second in pairs):
                return True
    return False
