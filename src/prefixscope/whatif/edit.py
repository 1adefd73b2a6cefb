"""What every edit is, and what it works with."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

from msgspec import Struct

from prefixscope.caches.routes import Routes
from prefixscope.diagnosis.lineage import Link
from prefixscope.errors import InputError
from prefixscope.prompts.blocks import Block, Piece
from prefixscope.prompts.prompt import HistoryMap, Opening, Prompt, Tree
from prefixscope.prompts.request import Request

Prompts: TypeAlias = list[Prompt]
WireChange: TypeAlias = Callable[[Any], Any]
Progress: TypeAlias = Callable[[], None]
"""Called now and then during long work; it may raise to cancel."""
_BETWEEN_REPORTS = 250
_T = TypeVar("_T")


def carry_on() -> None:
    """The progress that nobody watches."""


def batches(start: int, end: int, progress: Progress) -> Iterator[slice]:
    """That range of requests in runs, with progress reported before each."""
    for first in range(start, end, _BETWEEN_REPORTS):
        progress()
        yield slice(first, min(first + _BETWEEN_REPORTS, end))


class OutdatedError(Exception):
    """A growing log's new requests change how its earlier ones are edited."""


class Bench(Struct):
    """A log as an edit sees it."""

    requests: Sequence[Request]
    links: Sequence[Link]
    routes: Routes
    tree: Tree
    varying: set[str]
    sections: dict[str, bool]
    """Every section's name, and whether it occurs in histories."""
    derived: ChainMap[Block, tuple[Block, WireChange]]
    """For each edited tool or tool call, the block that it came from and how its JSON changed."""
    notes: list[str]
    progress: Progress = carry_on
    received: Prompts = []
    """Every prompt so far, as the edit got it."""
    start: int = 0
    """How many of them it has edited before."""
    memory: dict[str, Any] = {}

    def fork(self, received: Prompts, progress: Progress) -> "Bench":
        fresh = (self.tree.fork(), set(self.varying), dict(self.sections), self.derived.new_child(), list(self.notes))
        return Bench(self.requests, self.links, self.routes, *fresh, progress, received)

    def kept(self, name: str, initial: _T) -> _T:
        """What the edit carries over from the earlier requests of a growing log."""
        value: _T = self.memory.setdefault(name, initial)
        return value

    def watched(self, items: Sequence[_T]) -> Iterator[_T]:
        """One item for each request, with progress reported on the way."""
        return chain.from_iterable(items[batch] for batch in batches(0, len(items), self.progress))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def check_section(self, name: str) -> None:
        if name not in self.sections:
            raise InputError(f"no section is named {name!r}; this log has {', '.join(self.sections) or 'none'}")

    def previous_turns(self) -> Iterator[int | None]:
        """For each request from `start` on, the one that it continues.

        There is none between a logged prompt and a stand-in, whose size already counts all that it held.
        """
        requests = self.requests
        for link, request in zip(self.watched(self.links[self.start :]), requests[self.start :], strict=True):
            previous = link.compared if link.continues else None
            yield None if previous is None or requests[previous].logged != request.logged else previous

    def first_turns(self) -> list[int]:
        """For each request from `start` on, the one that began its conversation."""
        firsts: list[int] = self.kept("firsts", [])
        for index, previous in enumerate(self.previous_turns(), self.start):
            firsts.append(index if previous is None else firsts[previous])
        return firsts[self.start :]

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
    def arguments(self) -> tuple[str, ...]:
        return (self.flag, self.argument) if self.metavar else (self.flag,)

    def describe(self) -> str:
        return (type(self).__doc__ or "").partition("\n")[0].removesuffix(".")

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        """Edit the prompts from `bench.start` on, or raise OutdatedError. Only the first call gets the whole log."""
        raise NotImplementedError
