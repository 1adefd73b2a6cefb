"""Turn request bodies into blocks, parsing each distinct slice of JSON once."""

from collections.abc import Iterable
from typing import Any

from msgspec import Raw, Struct

from prefixscope.dialects.base import SYSTEM_ROLES, Dialect, Message, Part, has
from prefixscope.dialects.wire import Body, parse, sorted_keys, split_items
from prefixscope.prompts.blocks import Block, Kind, Piece
from prefixscope.prompts.prompt import ASSISTANT, TOOLS, Marks, Path, Tree, tidy_marks
from prefixscope.prompts.sections import Sectioner
from prefixscope.prompts.variation import BLOCK_BREAK, Sentences, SystemText

_RESUME_WITHIN = 8
"""How many of a history's last messages are remembered as places to resume from."""
_SEARCH_BACK = 64


class Run(Struct, eq=False, gc=False):
    """Blocks that came from one slice of JSON."""

    blocks: tuple[Block, ...] = ()
    marks: Marks = ()
    images: bool = False


class SystemBlock(Struct, frozen=True, gc=False):
    role: str
    opens: bool
    lifetime: int | None


class System(Struct, eq=False, gc=False):
    """System text before it is cut into sections, which takes the whole log."""

    text: SystemText
    blocks: tuple[SystemBlock, ...]


class Parsed(Struct, gc=False):
    tools: Run
    system: System
    history: Path
    marks: Marks
    images: bool
    leading: System
    """The part of `system` that came as messages."""


class _Item(Struct, gc=False):
    """One element of the history field."""

    run: Run
    system: System | None
    """Its system text, which is part of the opening if no other message came before."""
    only_system: bool


class BodyReader:
    """Reads bodies of one dialect. Slices are remembered by digest, since a kept slice would pin its whole line."""

    def __init__(
        self, dialect: Dialect, tree: Tree, sectioner: Sectioner, texts: "SystemTexts", sort_keys: bool
    ) -> None:
        self._dialect = dialect
        self._tree = tree
        self._store = tree.store
        self._sectioner = sectioner
        self._texts = texts
        self._sort_keys = sort_keys
        self._tool_lists: dict[int, Run] = {}
        self._tools: dict[int, Run] = {}
        self._systems: dict[int, System] = {}
        self._items: dict[int, _Item] = {}
        self._resume: dict[int, tuple[Path, int, Marks, bool]] = {}

    def read(self, body: Body, model: str) -> Parsed:
        tools, system = _NO_BLOCKS, self._texts.empty
        for key in self._dialect.tools_keys:
            if key in body and not tools.blocks:
                tools = self._tool_list(body[key], model)
        for key in self._dialect.system_keys:
            if key in body and not system.blocks:
                system = self._system(body[key])

        raws = elements(body.get(self._dialect.history_key))
        digests = tuple(map(hash, map(bytes, raws)))
        first = 0
        leading = self._texts.empty
        continues = has(body, "previous_response_id")
        while first < len(raws) and not continues:
            item = self._items.get(digests[first]) or self._item(digests[first], raws[first], model, leading=True)
            if item.system:
                leading = self._texts.joined(leading, item.system)
            if not item.only_system:
                break
            first += 1
        history = self._history(raws[first:], digests[first:], model)
        return Parsed(tools, self._texts.joined(system, leading), *history, leading)

    def reply(self, messages: list[Message], model: str) -> tuple[Block, ...]:
        return self.run(messages, model).blocks

    def _history(self, raws: list[Raw], digests: tuple[int, ...], model: str) -> tuple[Path, Marks, bool]:
        path: Path = ()
        marks: Marks = ()
        images = False
        done = 0
        for length in range(len(digests), max(0, len(digests) - _SEARCH_BACK), -1):
            if state := self._resume.get(hash(digests[:length])):
                longer, depth, marks, images = state
                path, done = longer[:depth], length
                break
        blocks: list[Block] = []
        states = []
        for index in range(done, len(digests)):
            item = self._items.get(digests[index])
            if item is None or item.only_system:
                item = self._item(digests[index], raws[index], model, leading=False)
            run = item.run
            if run.marks:
                depth = len(path) + len(blocks)
                marks = tidy_marks([*marks, *((depth + at, lifetime) for at, lifetime in run.marks)])
            blocks += run.blocks
            images = images or run.images
            states.append((index + 1, len(path) + len(blocks), marks, images))
        path = self._tree.extend(path, blocks)
        for length, depth, state_marks, state_images in states[-_RESUME_WITHIN:]:
            self._resume[hash(digests[:length])] = (path, depth, state_marks, state_images)
        return path, marks, images

    def _item(self, digest: int, raw: Raw, model: str, leading: bool) -> _Item:
        messages = self._dialect.messages(self._parse(raw))
        is_system = bool(messages) and messages[0].role in SYSTEM_ROLES
        if is_system and leading:
            system = self._texts.system(messages[:1])
            item = _Item(self.run(messages[1:], model), system, len(messages) == 1)
        else:
            item = _Item(self.run(messages, model), None, False)
        if leading or not is_system:  # the same JSON reads otherwise at the start
            self._items[digest] = item
        return item

    def _system(self, raw: Raw) -> System:
        if (system := self._systems.get(digest := hash(bytes(raw)))) is None:
            parts = self._dialect.system(self._parse(raw))
            system = self._systems[digest] = self._texts.system([Message("system", parts)])
        return system

    def _tool_list(self, raw: Raw, model: str) -> Run:
        if (tools := self._tool_lists.get(digest := hash(bytes(raw)))) is None:
            blocks: list[Block] = []
            marks: list[tuple[int, int]] = []
            for element in elements(raw):
                if (run := self._tools.get(key := hash(bytes(element)))) is None:
                    parts = self._dialect.tools(self._parse(element))
                    run = self._tools[key] = self.run([Message(TOOLS, parts, opens=False)], model)
                for depth, lifetime in run.marks:
                    marks.append((len(blocks) + depth, lifetime))
                blocks += run.blocks
            tools = self._tool_lists[digest] = Run(tuple(blocks), tidy_marks(marks))
        return tools

    def run(self, messages: Iterable[Message], model: str) -> Run:
        blocks: list[Block] = []
        marks = []
        images = False
        for message in messages:
            opens = message.opens
            for part in message.parts:
                if part.kind is not None and (part.text or part.media):
                    blocks.append(self.block(part, part.kind, message.role, opens, model))
                    opens = False
                if part.lifetime is not None:
                    marks.append((len(blocks), part.lifetime))
                for media in part.media:
                    images = images or media.kind == "image"
        return Run(tuple(blocks), tuple(marks), images)

    def block(self, part: Part, kind: Kind, role: str, opens: bool, model: str) -> Block:
        store = self._store
        pieces: tuple[Piece, ...] = ()
        if kind is Kind.TOOL:
            pieces = (store.piece(part.text, TOOLS, name=part.name),)
            self._sectioner.names.setdefault(TOOLS, False)
        elif kind is Kind.TEXT and role != ASSISTANT:
            pieces = self._sectioner.context_pieces(part.text)
        elif part.text:
            pieces = (store.piece(part.text),)
        for media in part.media:
            piece = store.piece(media.label, tokens=media.tokens(model))
            piece.calibrated = piece.calibrated or media.countable
            pieces += (piece,)
        return store.block(kind, part.role or role, opens, pieces)

    def _parse(self, raw: Raw) -> Any:
        return sorted_keys(parse(raw)) if self._sort_keys else parse(raw)


_NO_BLOCKS = Run()


class SystemTexts:
    """Interns system texts, whatever dialect and markers they came with."""

    def __init__(self) -> None:
        self._sentences = Sentences()
        self._texts: dict[tuple[str, ...], SystemText] = {}
        self._systems: dict[tuple[SystemText, tuple[SystemBlock, ...]], System] = {}
        self._joined: dict[tuple[System, System], System] = {}
        self.empty = self._intern((), ())

    def system(self, messages: list[Message]) -> System:
        sentences: list[str] = []
        blocks: list[SystemBlock] = []
        for message in messages:
            opens = message.opens
            for part in message.parts:
                if text := part.text or " ".join(media.label for media in part.media):
                    if blocks:
                        sentences.append(BLOCK_BREAK)
                    sentences += self._sentences.of(text)
                    blocks.append(SystemBlock(message.role, opens, part.lifetime))
                    opens = False
                elif blocks and part.lifetime is not None:
                    blocks[-1] = SystemBlock(blocks[-1].role, blocks[-1].opens, part.lifetime)
        return self._intern(tuple(sentences), tuple(blocks))

    def joined(self, first: System, second: System) -> System:
        if not (first.blocks and second.blocks):
            return first if first.blocks else second
        if (system := self._joined.get((first, second))) is None:
            sentences = (*first.text.sentences, BLOCK_BREAK, *second.text.sentences)
            system = self._joined[first, second] = self._intern(sentences, first.blocks + second.blocks)
        return system

    def _intern(self, sentences: tuple[str, ...], blocks: tuple[SystemBlock, ...]) -> System:
        text = self._texts.setdefault(sentences, SystemText(sentences))
        return self._systems.setdefault((text, blocks), System(text, blocks))


def elements(raw: Raw | None) -> list[Raw]:
    start = bytes(memoryview(raw)[:1]) if raw is not None else b"n"
    return [] if raw is None or start == b"n" else split_items(raw) if start == b"[" else [raw]
