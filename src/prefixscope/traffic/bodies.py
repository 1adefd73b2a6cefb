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
from prefixscope.traffic.resume import Starts

_MARKED_WITHIN = 4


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


class _SoFar(Struct, gc=False):
    """A history up to one of its messages."""

    path: Path
    depth: int
    marks: Marks
    images: bool
    leading: System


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
        self._latest: dict[str, bytes] = {}
        self._starts: Starts[_SoFar] = Starts()

    def read(self, body: Body, model: str, session: str | None) -> Parsed:
        tools, system = _NO_BLOCKS, self._texts.empty
        for key in self._dialect.tools_keys:
            if key in body and not tools.blocks:
                tools = self._tool_list(body[key], model)
        for key in self._dialect.system_keys:
            if key in body and not system.blocks:
                system = self._system(body[key])

        array = bytes(body.get(self._dialect.history_key, b""))
        known, so_far = self._starts.take(session, array)
        items = [bytes(raw) for raw in elements(b"[" + array[known:] if known else array)]
        first = 0
        if so_far is None:
            so_far = _SoFar((), 0, (), False, self._texts.empty)
            while first < len(items) and not has(body, "previous_response_id"):
                item = self._items.get(hash(items[first])) or self._item(items[first], model, leading=True)
                if item.system:
                    so_far.leading = self._texts.joined(so_far.leading, item.system)
                if not item.only_system:
                    break
                first += 1
        path, marks, images = self._history(so_far, items[first:], array, model, session)
        return Parsed(tools, self._texts.joined(system, so_far.leading), path, marks, images, so_far.leading)

    def reply(self, messages: list[Message], model: str) -> tuple[Block, ...]:
        return self.run(messages, model).blocks

    def _history(
        self, so_far: _SoFar, items: list[bytes], array: bytes, model: str, session: str | None
    ) -> tuple[Path, Marks, bool]:
        depth, marks, images = so_far.depth, so_far.marks, so_far.images
        blocks: list[Block] = []
        resume, resume_at = None, 0
        for index, element in enumerate(items):
            item = self._items.get(hash(element))
            if item is None or item.only_system:
                item = self._item(element, model, leading=False)
            run = item.run
            # The next request will have moved the markers off the last few messages, and so differ from there on.
            if resume is None and len(items) - index <= (_MARKED_WITHIN if run.marks else 1):
                resume, resume_at = _SoFar((), depth, marks, images, so_far.leading), index
            if run.marks:
                marks = tidy_marks([*marks, *[(depth + at, lifetime) for at, lifetime in run.marks]])
            blocks += run.blocks
            depth += len(run.blocks)
            images = images or run.images
        path = self._tree.extend(so_far.path[: so_far.depth], blocks)
        if resume and resume.depth:
            resume.path, end = path, len(array)
            for element in reversed(items[resume_at:]):
                end = array.rfind(element, 0, end)
            if end > 0:  # it is not found in JSON that had to be written anew to be read
                self._starts.keep(session, array[:end], resume)
        return path, marks, images

    def _item(self, element: bytes, model: str, leading: bool) -> _Item:
        messages = self._dialect.messages(self._parse(element))
        is_system = bool(messages) and messages[0].role in SYSTEM_ROLES
        if is_system and leading:
            system = self._texts.system(messages[:1])
            item = _Item(self.run(messages[1:], model), system, len(messages) == 1)
        else:
            item = _Item(self.run(messages, model), None, False)
        if leading or not is_system:  # the same JSON reads otherwise at the start
            self._items[hash(element)] = item
        return item

    def _digest(self, raw: Raw, field: str) -> int:
        """Comparing with the field's last value is ten times quicker than hashing, and it is mostly the same."""
        data = bytes(raw)
        if data != self._latest.get(field):
            self._latest[field] = data
        return hash(self._latest[field])  # bytes keep their hash

    def _system(self, raw: Raw) -> System:
        if (system := self._systems.get(digest := self._digest(raw, "system"))) is None:
            parts = self._dialect.system(self._parse(raw))
            system = self._systems[digest] = self._texts.system([Message("system", parts)])
        return system

    def _tool_list(self, raw: Raw, model: str) -> Run:
        if (tools := self._tool_lists.get(digest := self._digest(raw, "tools"))) is None:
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

    def _parse(self, raw: Raw | bytes) -> Any:
        return sorted_keys(parse(raw)) if self._sort_keys else parse(raw)


_NO_BLOCKS = Run()


class SystemTexts:
    """Interns system texts, whatever dialect and markers they came with."""

    def __init__(self) -> None:
        self._sentences = Sentences()
        self._texts: dict[tuple[tuple[str, ...], tuple[bool, ...]], SystemText] = {}
        self._systems: dict[tuple[SystemText, tuple[SystemBlock, ...]], System] = {}
        self._joined: dict[tuple[System, System], System] = {}
        self.empty = self._intern((), (), ())

    def system(self, messages: list[Message]) -> System:
        sentences: list[str] = []
        blocks: list[SystemBlock] = []
        unterminated = []
        for message in messages:
            opens = message.opens
            for part in message.parts:
                if text := part.text or " ".join(media.label for media in part.media):
                    if blocks:
                        sentences.append(BLOCK_BREAK)
                    unterminated.append(not text.endswith("\n"))
                    sentences += self._sentences.of(text + "\n" * unterminated[-1])
                    blocks.append(SystemBlock(message.role, opens, part.lifetime))
                    opens = False
                elif blocks and part.lifetime is not None:
                    blocks[-1] = SystemBlock(blocks[-1].role, blocks[-1].opens, part.lifetime)
        return self._intern(tuple(sentences), tuple(unterminated), tuple(blocks))

    def joined(self, first: System, second: System) -> System:
        if not (first.blocks and second.blocks):
            return first if first.blocks else second
        if (system := self._joined.get((first, second))) is None:
            sentences = (*first.text.sentences, BLOCK_BREAK, *second.text.sentences)
            unterminated = first.text.unterminated + second.text.unterminated
            system = self._joined[first, second] = self._intern(sentences, unterminated, first.blocks + second.blocks)
        return system

    def _intern(
        self, sentences: tuple[str, ...], unterminated: tuple[bool, ...], blocks: tuple[SystemBlock, ...]
    ) -> System:
        text = self._texts.setdefault((sentences, unterminated), SystemText(sentences, unterminated))
        return self._systems.setdefault((text, blocks), System(text, blocks))


def elements(raw: Raw | bytes | None) -> list[Raw]:
    """A list's items; any other value is one, and null is none."""
    if not raw or (start := bytes(memoryview(raw)[:1])) == b"n":
        return []
    return split_items(raw) if start == b"[" else [raw if isinstance(raw, Raw) else Raw(raw)]
