"""Edits that change what a section says."""

import re
from collections.abc import Callable
from functools import cache
from typing import Self

from prefixscope.errors import InputError
from prefixscope.prompts.blocks import Block, Kind, Piece
from prefixscope.prompts.inert import brief
from prefixscope.prompts.prompt import TOOLS, Opening, Prompt
from prefixscope.prompts.section_names import EPOCH
from prefixscope.whatif import layout
from prefixscope.whatif.edit import Bench, Edit, Prompts, map_openings
from prefixscope.whatif.tools import description_of, with_description

_SECONDS = {"minute": 60, "hour": 3_600, "day": 86_400}
_CLOCK = re.compile(
    r"(?P<lead>(?<=\d)T|,? at |,? )?(?<![\d:+])(?<!:\d\d-)"
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)?(?!\d)"
    r"(?P<zone>(?: ?[AaPp]\.?[Mm]\b\.?)?(?:Z\b| ?(?:UTC|GMT)?[+-]\d\d:?\d\d| [A-Z]{2,3}T\b| UTC\b)?)"
)
_CHINESE_CLOCK = re.compile(r"(?P<hour>\d{1,2}[点时])(?P<minute>\d{1,2}分)(?:\d{1,2}秒)?")


def round_times(text: str, unit: str) -> str:
    latin = {"minute": r"\g<lead>\g<hour>:\g<minute>\g<zone>", "hour": r"\g<lead>\g<hour>:00\g<zone>", "day": ""}
    chinese = {"minute": r"\g<hour>\g<minute>", "hour": r"\g<hour>", "day": ""}

    def floor(epoch: re.Match[str]) -> str:
        digits = epoch[0].partition(".")[0]
        return str(int(digits[:10]) // _SECONDS[unit] * _SECONDS[unit]).ljust(len(digits), "0")

    return EPOCH.sub(floor, _CHINESE_CLOCK.sub(chinese[unit], _CLOCK.sub(latin[unit], text)))


def _reword(bench: Bench, prompts: Prompts, section: str, change: Callable[[str], str]) -> Prompts:
    @cache
    def reworded(block: Block) -> Block | None:
        if all(piece.section != section for piece in block.pieces):
            return block
        if block.kind is Kind.TOOL:
            return with_description(bench, block, change(description_of(block)))
        texts = [(piece, change(piece.text) if piece.section == section else piece.text) for piece in block.pieces]
        pieces = [bench.reworded(piece, text) for piece, text in texts if text]
        return bench.tree.store.with_pieces(block, pieces) if pieces else None

    def reword_opening(opening: Opening) -> Opening:
        start = 0 if section == TOOLS else opening.tool_count
        entries = [(new, life) for block, life in opening.entries(start) if (new := reworded(block))]
        return layout.rebuilt(bench.tree, opening, start, entries)

    bench.check_section(section)
    prompts = map_openings(prompts, reword_opening)
    return bench.map_histories(prompts, reworded) if bench.sections[section] else prompts


class Round(Edit, frozen=True):
    """Round the times in a section down to the minute, hour or day."""

    flag = "--round"
    metavar = "SECTION:UNIT"
    keeps_information = False

    section: str
    unit: str

    @classmethod
    def parse(cls, argument: str) -> Self:
        section, _, unit = argument.partition(":")
        if unit not in _SECONDS:
            raise ValueError("the unit is minute, hour or day")
        return cls(section, unit)

    @property
    def argument(self) -> str:
        return f"{self.section}:{self.unit}"

    def describe(self) -> str:
        return f"Round {self.section} to the {self.unit}"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        return _reword(bench, prompts, self.section, lambda text: round_times(text, self.unit))


class Replace(Edit, frozen=True):
    """Replace text in a section, from request N on if @N is given."""

    flag = "--edit"
    metavar = "SECTION[@N]:OLD=>NEW"
    keeps_information = False

    section: str
    old: str
    new: str
    first: int = 1

    @classmethod
    def parse(cls, argument: str) -> Self:
        if not (match := re.fullmatch(r"([^:@]+)(?:@([0-9]{1,9}))?:(.+?)=>(.*)", argument, re.DOTALL)):
            raise ValueError("as in 'persona@20:patient=>friendly'")
        return cls(match[1], match[3], match[4], max(1, int(match[2] or 1)))

    @property
    def argument(self) -> str:
        return f"{self.section}{f'@{self.first}' if self.first > 1 else ''}:{self.old}=>{self.new}"

    def describe(self) -> str:
        when = f" from request {self.first} on" if self.first > 1 else ""
        return f"Change {brief(self.old, 24)!r} to {brief(self.new, 24)!r} in {self.section}{when}"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        found = False

        def replace(text: str) -> str:
            nonlocal found
            found = found or self.old in text
            return text.replace(self.old, self.new)

        if self.first > len(bench.received):
            raise InputError(f"there is no request {self.first}; the log has {len(prompts)}")
        spared = max(0, self.first - 1 - bench.start)
        edited = _reword(bench, prompts[spared:], self.section, replace)
        if not found and not bench.start:
            raise InputError(f"{self.section} does not contain {brief(self.old, 60)!r}")
        return prompts[:spared] + edited


class Freeze(Edit, frozen=True):
    """Keep a section at its first value in each session."""

    flag = "--freeze"
    metavar = "SECTION"
    keeps_information = False

    section: str

    @classmethod
    def parse(cls, argument: str) -> Self:
        return cls(argument)

    @property
    def argument(self) -> str:
        return self.section

    def describe(self) -> str:
        return f"Freeze {self.section} at its first value in each session"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        bench.check_section(self.section)

        @cache
        def frozen(opening: Opening, first: Opening) -> Opening:
            return self._frozen(bench, opening, first)

        firsts = bench.first_turns()
        edited = [
            Prompt(prompt.setup, frozen(prompt.opening, bench.received[first].opening), prompt.history, prompt.marks)
            for prompt, first in zip(prompts, firsts, strict=True)
        ]
        return self._freeze_context(bench, edited, firsts) if bench.sections[self.section] else edited

    def _frozen(self, bench: Bench, opening: Opening, first: Opening) -> Opening:
        store = bench.tree.store
        if self.section == TOOLS:
            tools = first.entries()[: first.tool_count]
            return layout.rebuilt(bench.tree, opening, 0, tools + opening.entries(opening.tool_count))
        original = [piece for block in first.blocks[first.tool_count :] for piece in block.pieces]
        values = [piece for piece in original if piece.section == self.section]
        entries = opening.entries(opening.tool_count)
        if not values:
            entries, _ = layout.take(store, entries, (self.section,))
        elif layout.find(entries, self.section):
            for index, (block, lifetime) in enumerate(entries):
                pieces = [values.pop(0) if p.section == self.section and values else p for p in block.pieces]
                entries[index] = (store.with_pieces(block, pieces), lifetime)
        else:  # it is switched off here, so it goes back in front of what followed it
            later = (layout.find(entries, piece.section or "") for piece in original[original.index(values[0]) :])
            end = (len(entries) - 1, len(entries[-1][0].pieces)) if entries else (0, 0)
            layout.put(store, entries, values, *next(filter(None, later), end))
        return layout.rebuilt(bench.tree, opening, opening.tool_count, entries)

    def _freeze_context(self, bench: Bench, prompts: Prompts, firsts: list[int]) -> Prompts:
        sessions: dict[int, list[int]] = {}
        for index, first in enumerate(firsts):
            sessions.setdefault(first, []).append(index)
        first_values: dict[int, list[Piece]] = bench.kept("first values", {})
        for first, indexes in sessions.items():
            values = first_values.setdefault(first, [])

            def first_value(block: Block, values: list[Piece] = values) -> Block:
                values += [piece for piece in block.pieces if piece.section == self.section][: 1 - len(values)]
                pieces = (values[0] if piece.section == self.section else piece for piece in block.pieces)
                return bench.tree.store.with_pieces(block, pieces)

            for index, prompt in zip(
                indexes, bench.map_histories([prompts[at] for at in indexes], first_value), strict=True
            ):
                prompts[index] = prompt
        return prompts
