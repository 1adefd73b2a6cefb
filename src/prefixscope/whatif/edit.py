"""What every edit is, and what it works with."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from prefixscope.caches.routes import Routes
from prefixscope.diagnosis.lineage import Link
from prefixscope.errors import InputError
from prefixscope.prompts.blocks import Block, Piece
from prefixscope.prompts.prompt import HistoryMap, Opening, Prompt, Tree, common_depth
from prefixscope.prompts.request import Request

Prompts: TypeAlias = list[Prompt]
WireChange: TypeAlias = Callable[[Any], Any]
Progress: TypeAlias = Callable[[], None]
"""Called now and then during long work; it may raise to cancel."""
_BETWEEN_REPORTS = 250
_T = TypeVar("_T")


def carry_on() -> None:
    """The progress that nobody watches."""


class Bench(Struct):
    """A log as an edit sees it."""

    requests: Sequence[Request]
    links: Sequence[Link]
    routes: Routes
    tree: Tree
    varying: set[str]
    sections: dict[str, bool]
    """Every section's name, and whether it occurs in histories."""
    derived: dict[Block, tuple[Block, WireChange]]
    """For each edited tool or tool call, the block that it came from and how its JSON changed."""
    notes: list[str]
    progress: Progress = carry_on

    def fork(self, progress: Progress = carry_on) -> "Bench":
        fresh = (self.tree.fork(), set(self.varying), dict(self.sections), dict(self.derived), list(self.notes))
        return Bench(self.requests, self.links, self.routes, *fresh, progress)

    def conversations_from(self, start: int, edited: "Bench") -> tuple["Bench", Prompts]:
        """The requests from `start` on, after their earlier turns, as a log that goes on in an edited bench's tree."""
        indexes = set(range(start, len(self.requests)))
        for index in list(indexes):
            while (link := self.links[index]).continues and link.compared is not None and link.compared not in indexes:
                indexes.add(index := link.compared)
        places: dict[int | None, int] = {index: place for place, index in enumerate(sorted(indexes))}
        requests = [self.requests[index] for index in sorted(indexes)]
        links = [replace(link := self.links[each.index], compared=places.get(link.compared)) for each in requests]
        names = (set(self.varying), dict(self.sections))
        bench = Bench(requests, links, self.routes, edited.tree, *names, edited.derived, edited.notes)
        return bench, bench._replanted([request.prompt for request in requests])

    def _replanted(self, prompts: Prompts) -> Prompts:
        """Prompts of another tree, in this one."""
        planted: Prompts = []
        for prompt, previous in zip(prompts, self.previous_turns(), strict=True):
            known = 0 if previous is None else common_depth(prompts[previous].history, prompt.history)
            start = () if previous is None else planted[previous].history[:known]
            history = self.tree.extend(start, [node.block for node in prompt.history[known:]])
            opening = self.tree.opening(prompt.opening.blocks, prompt.opening.marks)
            planted.append(Prompt(prompt.setup, opening, history, prompt.marks))
        return planted

    def watched(self, items: Sequence[_T]) -> Iterator[_T]:
        """One item for each request, with progress reported on the way."""

        def batch(start: int) -> Sequence[_T]:
            self.progress()
            return items[start : start + _BETWEEN_REPORTS]

        return chain.from_iterable(map(batch, range(0, len(items), _BETWEEN_REPORTS)))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def check_section(self, name: str) -> None:
        if name not in self.sections:
            raise InputError(f"no section is named {name!r}; this log has {', '.join(self.sections) or 'none'}")

    def previous_turns(self) -> Iterator[int | None]:
        """For each request, the one that it continues."""
        return (link.compared if link.continues else None for link in self.watched(self.links))

    def first_turns(self) -> list[int]:
        """For each request, the one that began its conversation."""
        firsts: list[int] = []
        for index, previous in enumerate(self.previous_turns()):
            firsts.append(index if previous is None else firsts[previous])
        return firsts

    def reworded(self, piece: Piece, text: str, section: str | None = None) -> Piece:
        """A piece with other text, as dense in provider tokens as the first."""
        return self.tree.store.piece(text, section or piece.section, name=piece.name, weight=piece.weight)

    def derive(self, block: Block, text: str, change: WireChange) -> Block:
        """A tool or tool call with other text."""
        if text == block.pieces[0].text:
            return block
        new = self.tree.store.with_pieces(block, (self.reworded(block.pieces[0], text), *block.pieces[1:]))
        self.derived.setdefault(new, (block, change))
        return new

    def map_histories(self, prompts: Prompts, change: Callable[[Block], Block | None]) -> Prompts:
        mapping = HistoryMap(self.tree, change)
        return [
            Prompt(
                prompt.setup, prompt.opening, mapping.path(prompt.history), mapping.marks(prompt.history, prompt.marks)
            )
            for prompt in prompts
        ]


def map_openings(prompts: Prompts, change: Callable[[Opening], Opening]) -> Prompts:
    changed = {opening: change(opening) for opening in dict.fromkeys([prompt.opening for prompt in prompts])}
    return [
        prompt
        if (opening := changed[prompt.opening]) is prompt.opening
        else Prompt(prompt.setup, opening, prompt.history, prompt.marks)
        for prompt in prompts
    ]


class Edit(Struct, frozen=True):
    """A change to every request of a log. It is spelt the same in flags, plan files and on the screen."""

    flag: ClassVar[str]
    metavar: ClassVar[str] = ""
    """The shape of its argument, if it takes one."""
    keeps_information: ClassVar[bool] = True
    """The model still sees all that it saw, and is still the same model."""

    @classmethod
    def parse(cls, argument: str) -> Self:
        """Raises ValueError where the argument does not have the shape of `metavar`."""
        return cls()

    @property
    def argument(self) -> str:
        return ""

    @property
    def needs_only_earlier_turns(self) -> bool:
        """A request's edit follows from its conversation so far, so a growing log need not be edited anew."""
        return False

    @property
    def arguments(self) -> tuple[str, ...]:
        return (self.flag, self.argument) if self.metavar else (self.flag,)

    def describe(self) -> str:
        return (type(self).__doc__ or "").partition("\n")[0].removesuffix(".")

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        raise NotImplementedError
