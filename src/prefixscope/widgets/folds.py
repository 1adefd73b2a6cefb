"""Which lines of two prompts are on show, and what the folds between them hold."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby, zip_longest

from msgspec import Struct

from prefixscope.diagnosis.alignment import Gap
from prefixscope.diagnosis.side_by_side import SideBySide, State
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import HISTORY
from prefixscope.prompts.tokens import cut_after, cut_before

_LONGEST_LINE = 400
"""Longer lines are taken in parts, so that they fold like any other text."""
_LINES_BEFORE, _LINES_AFTER = 3, 5
_MOST_CHANGES = 40
_NEWEST = 5
_IN_OPENING = (Kind.TOOL, Kind.SYSTEM)
_MOST_FOLDS = 9
_OPENED_AT_ONCE = 200


class Line(Struct, frozen=True, gc=False):
    """Characters of one stretch on each side."""

    stretch: int
    span: Gap
    changed: bool


class Heading(Struct, frozen=True, gc=False):
    stretch: int
    text: str


_Part = tuple[int, int, int | None]
"""A stretch, its first hidden line, and the line after its last; None hides all of it."""


class Fold(Struct, frozen=True, gc=False):
    parts: tuple[_Part, ...]
    labels: tuple[str, ...]
    tokens: tuple[int, int]
    same: bool
    state: State | None

    @property
    def stretch(self) -> int:
        return self.parts[0][0]


Item = Line | Heading | Fold


class Folds:
    def __init__(self, sides: SideBySide) -> None:
        self.sides = sides
        self.all_open = False
        self._lines: dict[int, list[Line]] = {}
        self._open: dict[int, set[int]] = {}
        stretches = sides.stretches
        if not stretches:
            return
        in_tools = self._is_tool(sides.focus[0])
        other = sides.earlier_divergence if sides.marks_divergence else None
        apart = other is not None and other[0] != sides.focus[0]
        self.reveal(*sides.focus, *((0, 1) if apart else (1, 1) if in_tools else (_LINES_BEFORE, _LINES_AFTER)))
        if other and apart:
            self.reveal(*other, 0, 1, earlier=True)
        differing = [index for index, stretch in enumerate(stretches) if not stretch.same]
        shown = set()
        for index in differing[:_MOST_CHANGES] if sides.verdict.is_break else ():
            stretch = stretches[index]
            sort = (stretch.cell.block.kind, stretch.before is None, stretch.after is None)
            if stretch.versions:
                changed = [at for at, line in enumerate(self.lines(index)) if line.changed]
                self._open.setdefault(index, set()).update(changed[:3])
            elif sort not in shown and not self._is_tool(index):  # one example of each thing that came or went
                shown.add(sort)
                self.reveal(index, 0, 0, 0)
        for index in differing[-_NEWEST:]:
            if stretches[index].after and not self._is_tool(index):
                self.reveal(index, 0, 0, 2)

    def lines(self, index: int) -> list[Line]:
        if index not in self._lines:
            self._lines[index] = list(self._cut(index))
        return self._lines[index]

    def line_at(self, index: int, offset: int, earlier: bool = False) -> int:
        lines = self.lines(index)
        filled = [at for at, line in enumerate(lines) if _range(line, earlier)] or [0]
        place = bisect_right(filled, offset, key=lambda at: _range(lines[at], earlier).start if lines else 0)
        return filled[max(0, place - 1)]

    def reveal(self, index: int, offset: int, before: int, after: int, earlier: bool = False) -> None:
        """Show the line at an offset, and some around it."""
        at = self.line_at(index, offset, earlier)
        self._open.setdefault(index, set()).add(at)
        for step, budget in ((-1, before), (1, after)):
            stretch, line = index, at + step
            budget *= 90  # in characters, since one line can fill a pane
            while budget > 0 and 0 <= stretch < len(self.sides.stretches):
                if not 0 <= line < len(lines := self.lines(stretch)):
                    stretch += step
                    if not 0 <= stretch < len(self.sides.stretches) or self._is_tool(stretch) or self._is_tool(index):
                        break
                    line = 0 if step > 0 else len(self.lines(stretch)) - 1
                    continue
                self._open.setdefault(stretch, set()).add(line)
                budget -= max(60, len(_range(lines[line], False)), len(_range(lines[line], True)))
                line += step

    def open(self, fold: Fold) -> None:
        left = _OPENED_AT_ONCE
        for index, start, end in fold.parts:
            shown = range(start, len(self.lines(index)) if end is None else end)[:left]
            self._open.setdefault(index, set()).update(shown)
            if not (left := left - len(shown)):
                break

    def items(self) -> list[Item]:
        items: list[Item] = []
        hidden: list[_Part] = []
        speaker = None
        for index, stretch in enumerate(self.sides.stretches):
            if index not in self._open and not self.all_open:
                hidden.append((index, 0, None))
                continue
            lines, shown = self.lines(index), self._open.get(index, set())
            for visible, run in groupby(range(len(lines)), lambda at: self.all_open or at in shown):  # noqa: B023
                numbers = list(run)
                if not visible and (len(numbers) > 1 or len(_range(lines[numbers[0]], False)) > 60):
                    hidden.append((index, numbers[0], numbers[-1] + 1))
                    continue
                items += self._folds(hidden)
                hidden = []
                block = stretch.cell.block
                message = stretch.cell.index if block.kind not in (Kind.SYSTEM, Kind.TEXT) else None
                if (now := (block.kind, block.role, message)) != speaker:
                    items.append(Heading(index, stretch.speaker))
                    speaker = now
                items += [lines[at] for at in numbers]
        return items + list(self._folds(hidden))

    def find(self, query: str, most: int = 2_000) -> list[tuple[int, int, bool]]:
        """The stretch and offset of each match, and whether only the earlier side has it."""
        pattern = re.compile(re.escape(query), re.IGNORECASE)
        found: list[tuple[int, int, bool]] = []
        for index, stretch in enumerate(self.sides.stretches):
            for cell, earlier in ((stretch.after, False), (stretch.before, True)):
                if cell and (offsets := [match.start() for match in pattern.finditer(cell.piece.text)]):
                    found += [(index, offset, earlier) for offset in offsets]
                    break
            if len(found) >= most:
                break
        return found[:most]

    def _is_tool(self, index: int) -> bool:
        return self.sides.stretches[index].cell.block.kind is Kind.TOOL

    def _folds(self, hidden: list[_Part]) -> Iterator[Fold]:
        """One for each section or tool that differs, unless a long run of them are alike."""
        for (same, state, _), run in groupby(hidden, self._sort):
            named = [tuple(parts) for _, parts in groupby(run, partial(self._names, same=same))]
            if len(named) > _MOST_FOLDS:
                labels = (
                    f"{name.removeprefix('more of ')} +{len(named) - 1}" for name in self._names(named[0][0], same)
                )
                yield self._fold(tuple(chain(*named)), tuple(labels), same, state)
            else:
                yield from (self._fold(parts, self._names(parts[0], same), same, state) for parts in named)

    def _sort(self, part: _Part) -> tuple[bool, State | None, bool]:
        index, start, end = part
        stretch = self.sides.stretches[index]
        in_opening = stretch.cell.block.kind in _IN_OPENING
        if end is None:
            return stretch.same, self.sides.state_at(index, 0), in_opening
        lines = self.lines(index)[start:end]
        return not any(line.changed for line in lines), self.sides.state_at(index, lines[0].span.start), in_opening

    def _names(self, part: _Part, same: bool) -> tuple[str, ...]:
        stretch = self.sides.stretches[part[0]]
        if (kind := stretch.cell.block.kind) not in _IN_OPENING:
            return HISTORY, HISTORY
        if kind is Kind.TOOL and (part[1] or not same):
            names = tuple(cell.piece.name if cell else "" for cell in (stretch.before, stretch.after))
        else:
            names = (stretch.part,) * 2
        return tuple(f"more of {name}" for name in names) if part[1] else names

    def _fold(self, parts: tuple[_Part, ...], labels: tuple[str, ...], same: bool, state: State | None) -> Fold:
        old = new = 0.0
        for index, start, end in parts:
            before, after = (stretch := self.sides.stretches[index]).before, stretch.after
            if end is None:
                old += before.end - before.start if before else 0
                new += after.end - after.start if after else 0
            else:
                first, last = self.lines(index)[start].span, self.lines(index)[end - 1].span
                old += before.share(last.old_end - first.old_start) if before else 0
                new += after.share(last.end - first.start) if after else 0
        return Fold(parts, labels, (round(old), round(new)), same, state)

    def _cut(self, index: int) -> Iterator[Line]:
        stretch = self.sides.stretches[index]
        old, new = (cell.piece.text if cell else "" for cell in (stretch.before, stretch.after))
        old_at = at = 0
        for gap in [
            *_whole_lines(self.sides.differences(index), old, new),
            Gap(len(old), len(old), len(new), len(new)),
        ]:
            for start, end in _line_ranges(new, at, gap.start):
                yield Line(index, Gap(old_at + start - at, old_at + end - at, start, end), False)
            sides = _line_ranges(old, gap.old_start, gap.old_end), _line_ranges(new, gap.start, gap.end)
            for before, after in zip_longest(*sides):
                yield Line(index, Gap(*(before or (gap.old_end,) * 2), *(after or (gap.end,) * 2)), True)
            old_at, at = gap.old_end, gap.end


def _range(line: Line, earlier: bool) -> range:
    return range(line.span.old_start, line.span.old_end) if earlier else range(line.span.start, line.span.end)


def _line_ranges(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while start < end:
        stop = text.find("\n", start, min(end, start + _LONGEST_LINE)) + 1
        if not stop and end - start > _LONGEST_LINE:
            limit = start + _LONGEST_LINE
            stop = text.rfind(". ", start + _LONGEST_LINE // 4, limit) + 1 or cut_before(text, limit)
        stop = stop or end
        yield start, stop
        start = stop


def _whole_lines(found: list[Gap], old: str, new: str) -> list[Gap]:
    """Widen each difference to the lines around it, within the equal text on either side, and join those that meet."""
    widened: list[Gap] = []
    for gap, following in zip_longest(found, found[1:]):
        floor, ceiling = widened[-1].end if widened else 0, following.start if following else len(new)
        reach = max(0, gap.start - _LONGEST_LINE // 2)
        start = new.rfind("\n", reach, gap.start) + 1 or (cut_before(new, reach) if reach else 0)
        end = gap.end
        if (
            new[gap.start : end][-1:] not in ("\n", "")
            or old[gap.old_start : gap.old_end][-1:] not in ("\n", "")
            or start < gap.start
        ):
            limit = min(len(new), gap.end + _LONGEST_LINE // 2)
            end = min(ceiling, new.find("\n", gap.end, limit) + 1 or cut_after(new, limit))
        start = max(start, floor)
        wide = Gap(gap.old_start - (gap.start - start), gap.old_end + end - gap.end, start, end)
        if widened and start == floor and new[floor - 1 : floor] != "\n":
            wide = Gap(widened[-1].old_start, wide.old_end, widened.pop().start, end)
        widened.append(wide)
    return widened
