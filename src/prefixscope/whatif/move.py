"""Move sections, or split one so that its parts can move."""

from collections.abc import Collection, Hashable
from typing import Self

from prefixscope.errors import InputError
from prefixscope.prompts.blocks import Block, Kind, Piece
from prefixscope.prompts.prompt import HISTORY, TOOLS, Entries, Node, Opening, Prompt, Tree
from prefixscope.whatif import layout
from prefixscope.whatif.edit import Bench, Edit, Prompts, map_openings
from prefixscope.whatif.layout import BEFORE, START, SYSTEM_END, TURN
from prefixscope.whatif.turns import Cargo, send_with_turn


class Move(Edit, frozen=True):
    """Move a section to start, system-end, turn or before=SECTION. Join several with +."""

    flag = "--move"
    metavar = "SECTION:PLACE"

    sections: tuple[str, ...]
    place: str

    @classmethod
    def parse(cls, argument: str) -> Self:
        names, _, place = argument.partition(":")
        place = SYSTEM_END if place == BEFORE + HISTORY else place
        if not names or not (place in (START, SYSTEM_END, TURN) or place.startswith(BEFORE)):
            raise ValueError("the place is start, system-end, turn or before=SECTION")
        return cls(tuple(names.split("+")), place)

    @property
    def argument(self) -> str:
        return f"{'+'.join(self.sections)}:{self.place}"

    @property
    def target(self) -> str | None:
        return self.place.removeprefix(BEFORE) if self.place.startswith(BEFORE) else None

    @property
    def displaces_tools(self) -> bool:
        return self.target == TOOLS or (TOOLS in self.sections and self.place != START)

    def describe(self) -> str:
        places = {START: "to the start", SYSTEM_END: "to the end of the system text", TURN: "below the history"}
        return f"Move {' and '.join(self.sections)} {places.get(self.place) or f'before {self.target}'}"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        if HISTORY in self.sections:
            raise InputError("the history stays where it is; move other sections below it with SECTION:turn")
        for name in (*self.sections, *filter(None, [self.target])):
            bench.check_section(name)
        if self.target in self.sections:
            raise InputError(f"{self.target} cannot go before itself")
        in_history = any(bench.sections[name] for name in self.sections)
        context: list[Cargo] = [()] * len(prompts)
        if in_history:
            prompts, context = _take_from_histories(bench, prompts, self.sections)

        with_tools = TOOLS in self.sections or self.target == TOOLS
        # Openings that differ only in their tools share one answer.
        texts: dict[Hashable, tuple[Entries | None, Cargo]] = {}
        openings: dict[tuple[Opening, Cargo], tuple[Opening, Cargo]] = {}
        edited, cargoes = [], []
        for prompt, more in zip(bench.watched(prompts), context, strict=True):
            opening = prompt.opening
            if (moved := openings.get((opening, more))) is None:
                start = 0 if with_tools else opening.tool_count
                if (text := texts.get(key := (opening.blocks[start:], opening.marks, start, more))) is None:
                    text = texts[key] = self._move_in(bench, opening.entries(start), more)
                new = opening if text[0] is None else layout.rebuilt(bench.tree, opening, start, text[0])
                moved = openings[opening, more] = (new, text[1])
            edited.append(
                prompt if moved[0] is opening else Prompt(prompt.setup, moved[0], prompt.history, prompt.marks)
            )
            cargoes.append(moved[1])
        bench.sections.update(dict.fromkeys(self.sections, self.place == TURN))
        return send_with_turn(bench, edited, cargoes, piecemeal=in_history) if self.place == TURN else edited

    def _move_in(self, bench: Bench, before: Entries, context: Cargo) -> tuple[Entries | None, Cargo]:
        """The edited entries, or None if they stay as they are, and what leaves them for the newest turn."""
        store, target = bench.tree.store, self.target
        if TOOLS in self.sections and self.place != TURN:
            entries = [entry for entry in before if entry[0].kind is not Kind.TOOL]
            if (spot := layout.find(entries, target) if target else None) is None and target:
                return None, ()
            at = layout.cut(store, entries, *spot) if spot else 0 if self.place == START else len(entries)
            entries[at:at] = [entry for entry in before if entry[0].kind is Kind.TOOL]
            return entries, ()
        entries, taken = layout.take(store, before, self.sections)
        if not (pieces := (*taken, *context)):
            return None, ()
        if self.place == TURN:
            return entries, pieces
        spot = layout.find(entries, target) if target else layout.text_start(entries) if self.place == START else None
        if spot:
            layout.put(store, entries, pieces, *spot)
        elif target and not context:
            return None, ()
        else:
            self._put_last(bench, entries, pieces, next((life for _, life in before[::-1] if life is not None), None))
        return entries, ()

    def _put_last(self, bench: Bench, entries: Entries, pieces: Cargo, marker: int | None) -> None:
        store = bench.tree.store
        block, lifetime = entries[-1] if entries else (None, None)
        if lifetime is not None and not bench.varying.isdisjoint(self.sections):
            bench.note(
                f"The system marker now stands in front of {self.sections[0]}; behind it, nothing would be saved."
            )
        elif block and block.kind is Kind.SYSTEM:
            return layout.put(store, entries, pieces, len(entries) - 1, len(block.pieces))
        layout.put(store, entries, pieces, len(entries), 0)
        if block is None:
            entries[-1] = (entries[-1][0], marker)
        return None


def _take_from_histories(bench: Bench, prompts: Prompts, sections: Collection[str]) -> tuple[Prompts, list[Cargo]]:
    store = bench.tree.store

    def without(block: Block) -> Block | None:
        entries, taken = layout.take(store, [(block, None)], sections)
        return block if not taken else entries[0][0] if entries else None

    found: dict[Node, Cargo] = {}
    cargoes = []
    for prompt in prompts:
        history = prompt.history
        done = len(history)
        while done and history[done - 1] not in found:
            done -= 1
        cargo = found[history[done - 1]] if done else ()
        for node in history[done:]:
            for piece in node.block.pieces:
                if piece.section in sections and piece not in cargo and not piece.text.isspace():
                    cargo += (piece,)
            found[node] = cargo
        cargoes.append(cargo)
    return bench.map_histories(prompts, without), cargoes


class Split(Edit, frozen=True):
    """Start a new section, named SECTION.LINE, at that line of a section."""

    flag = "--split"
    metavar = "SECTION:LINE"

    section: str
    line: int

    @classmethod
    def parse(cls, argument: str) -> Self:
        section, _, line = argument.partition(":")
        if not (line.isascii() and line.isdigit() and len(line) < 9 and int(line) > 1):
            raise ValueError("the line is a number from 2 on, counted within the section")
        return cls(section, int(line))

    @property
    def argument(self) -> str:
        return f"{self.section}:{self.line}"

    def describe(self) -> str:
        return f"Split {self.section} at line {self.line}"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        bench.check_section(self.section)
        if self.section == TOOLS:
            raise InputError("the tools cannot be split at a line; order them with --tool-order")
        name = f"{self.section}.{self.line}"

        def split(block: Block, lines_before: int) -> tuple[Block, int]:
            pieces: list[Piece] = []
            for piece in block.pieces:
                if piece.section != self.section:
                    pieces.append(piece)
                    continue
                *head, tail = piece.text.split("\n", max(0, self.line - 1 - lines_before))
                if lines_before + len(head) < self.line - 1 or not tail:
                    pieces.append(piece)
                else:
                    pieces += [bench.reworded(piece, "\n".join(head) + "\n")] if head else []
                    pieces.append(bench.reworded(piece, tail, name))
                    bench.sections[name] = bench.sections[self.section]
                lines_before += piece.text.count("\n")
            return bench.tree.store.with_pieces(block, pieces), lines_before

        def split_opening(opening: Opening) -> Opening:
            entries, lines = [], 0
            for block, lifetime in opening.entries(opening.tool_count):
                block, lines = split(block, lines)
                entries.append((block, lifetime))
            return layout.rebuilt(bench.tree, opening, opening.tool_count, entries)

        prompts = map_openings(prompts, split_opening)
        if bench.sections[self.section]:
            # Nodes are shared by equal text, and would keep the old pieces.
            bench.tree = bench.kept("tree", Tree(bench.tree.store))
            prompts = map_openings(prompts, lambda opening: bench.tree.opening(opening.blocks, opening.marks))
            prompts = bench.map_histories(prompts, lambda block: split(block, 0)[0])
        if name not in bench.sections and not bench.start:
            raise InputError(f"{self.section} has fewer than {self.line} lines")
        return prompts
