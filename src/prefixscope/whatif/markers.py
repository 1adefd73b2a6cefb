"""Edits to cache markers and their lifetime."""

from collections.abc import Collection
from functools import cache
from typing import Self

from msgspec.structs import replace

from prefixscope.errors import InputError
from prefixscope.prompts.prompt import (
    DEFAULT_LIFETIME,
    TOOLS,
    Marks,
    Opening,
    Prompt,
    Setup,
    common_depth,
    markable_depth,
    tidy_marks,
)
from prefixscope.whatif import layout
from prefixscope.whatif.edit import Bench, Edit, OutdatedError, Prompts
from prefixscope.whatif.layout import BEFORE, SYSTEM_END, TURN

PREVIOUS_TURN = "previous-turn"
ALL = "all"
_PLACES = {
    TOOLS: "after the tools",
    SYSTEM_END: "at the end of the system text",
    PREVIOUS_TURN: "where the previous request ended",
    TURN: "on the newest turn",
}


def _in_words(place: str) -> str:
    return _PLACES.get(place) or f"before {place.removeprefix(BEFORE)}"


def _opening_depth(bench: Bench, opening: Opening, place: str, later: Collection[str] = ()) -> tuple[Opening, int]:
    """How many blocks come before a place, in an opening that is cut there if need be.

    Where the section is switched off, the place is before the first of the `later` ones, or else at the end.
    """
    if place in (TOOLS, SYSTEM_END):
        return opening, opening.tool_count if place == TOOLS else len(opening.blocks)
    entries = opening.entries(opening.tool_count)
    spots = [spot for name in later if (spot := layout.find(entries, name))]
    if (spot := layout.find(entries, place.removeprefix(BEFORE)) or min(spots, default=None)) is None:
        return opening, len(opening.blocks) if later else 0
    depth = opening.tool_count + layout.cut(bench.tree.store, entries, *spot)
    return layout.rebuilt(bench.tree, opening, opening.tool_count, entries), depth


def _sections_from(prompts: Prompts, section: str) -> set[str]:
    """A section, and those that first appear after it."""
    found: set[str] = set()
    for opening in {prompt.opening for prompt in prompts}:
        text = opening.blocks[opening.tool_count :]
        names = list(dict.fromkeys([piece.section or "" for block in text for piece in block.pieces]))
        found.update(names[names.index(section) :] if section in names else ())
    return found


def _with_marker(marks: Marks, depth: int, later: Marks) -> Marks:
    """A new marker lives as long as the next one, since longer lifetimes must come first."""
    following = [lifetime for at, lifetime in marks if at >= depth] + [lifetime for _, lifetime in later]
    return tidy_marks([(depth, following[0] if following else DEFAULT_LIFETIME), *marks])


class Mark(Edit, frozen=True):
    """Put a cache marker at tools, system-end, previous-turn, turn or before=SECTION."""

    flag = "--mark"
    metavar = "PLACE"

    place: str

    @classmethod
    def parse(cls, argument: str) -> Self:
        if argument not in _PLACES and not argument.startswith(BEFORE):
            raise ValueError(f"the place is {', '.join(_PLACES)} or before=SECTION")
        return cls(argument)

    @property
    def argument(self) -> str:
        return self.place

    def describe(self) -> str:
        return f"Put a cache marker {_in_words(self.place)}"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        following: set[str] = bench.kept("following", set())
        if self.place.startswith(BEFORE):
            bench.check_section(section := self.place.removeprefix(BEFORE))
            if (more := _sections_from(prompts, section) - following) and bench.start:
                raise OutdatedError
            following |= more

        @cache
        def marked(opening: Opening, later: Marks) -> Opening:
            opening, depth = _opening_depth(bench, opening, self.place, following)
            return bench.tree.opening(opening.blocks, _with_marker(opening.marks, depth, later), opening)

        edited = []
        for request, prompt, previous in zip(
            bench.requests[bench.start :], prompts, bench.previous_turns(), strict=True
        ):
            rules = bench.routes[prompt.setup].rules
            opening, marks = prompt.opening, prompt.marks
            if rules.kind != "breakpoint":
                bench.note(f"Markers change nothing under the {rules.name} rules.")
            elif self.place == TURN:
                marks = _with_marker(marks, markable_depth(prompt.history), ())
            elif self.place == PREVIOUS_TURN:
                depth = 0 if previous is None else common_depth(bench.received[previous].history, prompt.history)
                marks = _with_marker(marks, markable_depth(prompt.history, depth), ())
            else:
                opening = marked(opening, ((0, marks[0][1]),) if marks else ())
            if len(opening.marks) + len(marks) > rules.most_markers and (opening.marks, marks) != (
                prompt.opening.marks,
                prompt.marks,
            ):
                raise InputError(
                    f"request {request.number} would have over {rules.most_markers} cache markers; --unmark one first"
                )
            edited.append(Prompt(prompt.setup, opening, prompt.history, marks))
        return edited


class Unmark(Mark, frozen=True):
    """Remove the cache marker at a place, or all of them."""

    flag = "--unmark"

    @classmethod
    def parse(cls, argument: str) -> Self:
        return cls(argument) if argument == ALL else super().parse(argument)

    def describe(self) -> str:
        return "Remove all cache markers" if self.place == ALL else f"Remove the cache marker {_in_words(self.place)}"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        if self.place.startswith(BEFORE):
            bench.check_section(self.place.removeprefix(BEFORE))

        @cache
        def unmarked(opening: Opening) -> Opening:
            if self.place in (TURN, PREVIOUS_TURN):
                return opening
            same, depth = (opening, 0) if self.place == ALL else _opening_depth(bench, opening, self.place)
            if len(same.blocks) > len(opening.blocks):  # the place is inside a block, where no marker can be
                return opening
            kept = tuple(mark for mark in opening.marks if mark[0] != depth and self.place != ALL)
            return bench.tree.opening(opening.blocks, kept, opening)

        return [Prompt(p.setup, unmarked(p.opening), p.history, self._kept(p)) for p in prompts]

    def _kept(self, prompt: Prompt) -> Marks:
        if self.place not in (TURN, PREVIOUS_TURN):
            return () if self.place == ALL else prompt.marks
        newest = markable_depth(prompt.history)
        return tuple(mark for mark in prompt.marks if (mark[0] >= newest) != (self.place == TURN))


class Lifetime(Edit, frozen=True):
    """Ask for another cache lifetime: 5m or 1h on Claude; 30m or 12h, or in_memory or 24h, on OpenAI."""

    flag = "--lifetime"
    metavar = "TIME"

    name: str

    @classmethod
    def parse(cls, argument: str) -> Self:
        return cls(argument)

    @property
    def argument(self) -> str:
        return self.name

    def describe(self) -> str:
        return f"Set the cache lifetime to {self.name}"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        offered = offered_lifetimes(bench, prompts)
        if self.name not in offered and not bench.start:
            choice = f"choose from {', '.join(offered)}" if offered else "they have no choice of lifetime"
            raise InputError(f"the models in this log offer no lifetime {self.name!r}; {choice}")

        @cache
        def asking(setup: Setup) -> tuple[Setup, int | None]:
            rules = bench.routes[setup].rules
            if (seconds := rules.retention.get(self.name)) is None:
                return setup, None
            if rules.kind != "breakpoint" or rules.implicit_markers:  # asked for by the request, not by its markers
                parameters = dict(setup.parameters) | {"retention": self.name}
                setup = replace(setup, parameters=tuple(sorted(parameters.items())))
            return setup, seconds if seconds == rules.long_lifetime else DEFAULT_LIFETIME

        @cache
        def lasting(opening: Opening, lifetime: int) -> Opening:
            return bench.tree.opening(opening.blocks, tuple((depth, lifetime) for depth, _ in opening.marks), opening)

        edited = []
        for prompt in prompts:
            setup, lifetime = asking(prompt.setup)
            if lifetime is not None:
                marks = tuple([(depth, lifetime) for depth, _ in prompt.marks])
                prompt = Prompt(setup, lasting(prompt.opening, lifetime), prompt.history, marks)
            edited.append(prompt)
        return edited


def offered_lifetimes(bench: Bench, prompts: Prompts) -> list[str]:
    setups = dict.fromkeys([prompt.setup for prompt in prompts])
    return list(dict.fromkeys(name for setup in setups for name in bench.routes[setup].rules.retention))
