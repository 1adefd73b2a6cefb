"""Two prompts as aligned stretches of text, with the state of every character of the later one."""

from bisect import bisect_right
from enum import IntEnum
from itertools import accumulate, zip_longest

from msgspec import Struct
from rapidfuzz.distance import Prefix

from prefixscope.diagnosis.alignment import Gap, differences, gaps
from prefixscope.diagnosis.comparison import Cell, cells
from prefixscope.diagnosis.verdict import Verdict
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import TOOLS
from prefixscope.prompts.tokens import Tokenizer


class State(IntEnum):
    """In the order of `States`."""

    READ = 0
    MISSED = 1
    WASTED_TAIL = 2
    NEW = 3


class Stretch(Struct, eq=False, gc=False):
    """A piece of the earlier prompt beside its counterpart in the later one. Either may be missing."""

    before: Cell | None
    after: Cell | None
    cell: Cell
    """The later side, if there is one."""
    same: bool
    fresh: bool
    """The later side was not sent before; where there is an earlier side, only in the places that differ."""

    @property
    def versions(self) -> bool:
        """Its sides are two versions of one text."""
        before, after = self.before, self.after
        return bool(before and after and before.piece.name == after.piece.name and not after.piece.opaque)

    @property
    def part(self) -> str:
        """What a reader would call the place: a section, or a speaker."""
        block, piece = self.cell.block, self.cell.piece
        if block.kind in (Kind.TOOL, Kind.SYSTEM):
            return TOOLS if block.kind is Kind.TOOL else piece.section or block.role
        return piece.section or self.speaker

    @property
    def speaker(self) -> str:
        block = self.cell.block
        return block.role if block.kind in (Kind.SYSTEM, Kind.TEXT, Kind.MEDIA) else block.kind.value


class SideBySide:
    def __init__(self, verdict: Verdict, tokenizer: Tokenizer) -> None:
        self.verdict = verdict
        self.tokenizer = tokenizer
        comparison = verdict.comparison
        new = cells(verdict.call.prompt.blocks)
        old = cells(comparison.before.blocks) if comparison else []
        edited = {(cell.index, cell.part): original for cell, original in comparison.edited} if comparison else {}
        end = comparison.end if comparison else 0.0
        self.stretches: list[Stretch] = []
        related = bool(comparison and (verdict.continues or comparison.changes))
        for before, after in _aligned(old, new, related):
            fresh = after is not None and ((after.index, after.part) in edited or after.end > end + 1e-6)
            same = before is not None and after is not None and before.piece.text == after.piece.text
            if cell := after or before:
                self.stretches.append(Stretch(before, after, cell, same, fresh))

        states = verdict.states
        self._read_end = self._place_of_token(states.read)
        self._shared_end = max(self._read_end, self._place_of_token(states.read + states.missed))
        self.divergence: tuple[int, int] | None = None
        """The stretch and the offset of the first divergent token."""
        self.earlier_divergence: tuple[int, int] | None = None
        """Of the token that the earlier prompt has in its place."""
        if comparison and (found := verdict.divergence):
            self.earlier_divergence = self._place_of_offset(comparison.parting.block, found.offset, True)
            self.divergence = self._place_of_offset(comparison.parting.block, found.offset, False)
            self.divergence = self.divergence or self.earlier_divergence
            if self.divergence and found.token == states.read + states.missed:
                self._shared_end = self.divergence
                self._read_end = min(self._read_end, self.divergence) if states.missed else self.divergence

    @property
    def focus(self) -> tuple[int, int]:
        """Where the panes open: at the divergence, or where reading stopped if the prompt is intact."""
        if self.divergence and (any(map(self.verdict.is_change, self.verdict.blames)) or not self.verdict.is_break):
            return self.divergence
        return self._read_end if self._read_end[0] < len(self.stretches) else (max(0, len(self.stretches) - 1), 0)

    @property
    def marks_divergence(self) -> bool:
        """Two conversations part somewhere too, but that is no break."""
        return self.divergence is not None and self.verdict.is_break and self.focus == self.divergence

    def state_at(self, index: int, offset: int) -> State | None:
        if len(states := self.states(index)) == 1:
            return states[0][1]
        return states[bisect_right(states, (offset, State.NEW)) - 1][1] if states else None

    def differences(self, index: int) -> list[Gap]:
        """The ranges of characters in which a stretch's two sides differ."""
        stretch = self.stretches[index]
        if stretch.same:
            return []
        old, new = (cell.piece.text if cell else "" for cell in (stretch.before, stretch.after))
        if stretch.versions:
            return [difference.characters for difference in differences(self.tokenizer, old, new)]
        return [Gap(0, len(old), 0, len(new))]

    def states(self, index: int) -> list[tuple[int, State]]:
        """The offsets in a stretch's later side at which a state begins."""
        stretch = self.stretches[index]
        if stretch.after is None:
            return []
        later = State.WASTED_TAIL if self.verdict.states.wasted_tail else State.NEW
        if index < self._read_end[0]:
            return [(0, State.READ)]
        if index > self._shared_end[0] and not stretch.fresh:
            return [(0, later)]
        marks = {0: later}
        if stretch.fresh:
            paired = stretch.versions and self.verdict.comparison is not None
            for gap in self.differences(index) if paired else [Gap(0, 0, 0, len(stretch.after.piece.text))]:
                if gap.end > gap.start:
                    marks |= {gap.start: State.NEW, gap.end: later}
        found = sorted(marks.items())
        for (at, offset), state in ((self._shared_end, State.MISSED), (self._read_end, State.READ)):
            if at > index:
                found = [(0, state)]
            elif at == index and offset:
                resumed = found[bisect_right(found, (offset, State.NEW)) - 1][1]
                found = [(0, state), (offset, resumed), *(mark for mark in found if mark[0] > offset)]
        return found

    def _place_of_offset(self, block: int, offset: int, earlier: bool) -> tuple[int, int] | None:
        last = None
        for index, stretch in enumerate(self.stretches):
            if (cell := stretch.before if earlier else stretch.after) and cell.index == block:
                if offset < len(cell.piece.text):
                    return index, offset
                offset, last = offset - len(cell.piece.text), (index, len(cell.piece.text))
        return last

    def _place_of_token(self, token: int) -> tuple[int, int]:
        size = self.verdict.call.size_at(token)
        for index, stretch in enumerate(self.stretches):
            # Estimates are a few tokens off, so a boundary near the end of a piece is taken to be at its end.
            if (cell := stretch.after) and (cell.end > size + 4 or (size <= cell.start and cell.end > size)):
                count = int((size - cell.size) / cell.piece.weight)
                if count < 5 or cell.piece.opaque:
                    return index, 0
                lengths = accumulate(map(len, self.tokenizer.split(cell.piece.text[: count * 16])[:count]))
                return index, max(lengths, default=0)
        return len(self.stretches), 0


def _aligned(old: list[Cell], new: list[Cell], related: bool) -> list[tuple[Cell | None, Cell | None]]:
    """Equal pieces face each other, and so do the differing ones between them. Unrelated histories just run on."""
    sides = [[(cell.block.role, cell.piece.text) for cell in side] for side in (old, new)]
    # The tools at which the prompts part face each other, whatever became of them; reordered ones all do.
    parted = Prefix.similarity(*sides)
    tools = [[cell.piece.name for cell in side if cell.block.kind is Kind.TOOL] for side in (old, new)]
    facing = len(tools[0]) if sorted(tools[0]) == sorted(tools[1]) else parted + 1
    for at in range(parted, min(facing, len(old), len(new))):
        if old[at].block.kind is new[at].block.kind is Kind.TOOL:
            sides[0][at] = sides[1][at]
    found = list(gaps(*sides))
    if not related and found:
        found = [Gap(found[0].old_start, len(old), found[0].start, len(new))]
    pairs: list[tuple[Cell | None, Cell | None]] = []
    old_at = at = 0
    for gap in [*found, Gap(len(old), len(old), len(new), len(new))]:
        pairs += zip(old[old_at : gap.old_start], new[at : gap.start], strict=True)
        removed, added = old[gap.old_start : gap.old_end], new[gap.start : gap.end]
        kinds = [[(cell.block.role, cell.block.kind, cell.piece.section) for cell in side] for side in (removed, added)]
        done_old = done = 0
        for inner in [*gaps(*kinds), Gap(len(removed), len(removed), len(added), len(added))]:
            pairs += zip_longest(removed[done_old : inner.old_start], added[done : inner.start])
            pairs += [(cell, None) for cell in removed[inner.old_start : inner.old_end]]
            pairs += [(None, cell) for cell in added[inner.start : inner.end]]
            done_old, done = inner.old_end, inner.end
        old_at, at = gap.old_end, gap.end
    return pairs
