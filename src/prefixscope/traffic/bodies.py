"""Turn request bodies into blocks, parsing each distinct slice of JSON once."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Raw, Struct

from prefixscope.dialects.base import SYSTEM_ROLES, Dialect, Message, Part
from prefixscope.dialects.wire import Body, digest_of, elements, has, parse, sorted_keys, split_items
from prefixscope.prompts.blocks import Block, Kind, Piece
from prefixscope.prompts.prompt import ASSISTANT, TOOLS, Marks, Path, Tree, tidy_marks
from prefixscope.prompts.sections import Sectioner
from prefixscope.traffic.resume import Starts
from prefixscope.traffic.system_texts import System, SystemTexts

_MARKED_WITHIN = 4


class Run(Struct, eq=False, gc=False):
    """Blocks that came from one slice of JSON."""

    blocks: tuple[Block, ...] = ()
    marks: Marks = ()
    images: bool = False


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
    """Reads bodies of one dialect."""

    def __init__(self, dialect: Dialect, tree: Tree, sectioner: Sectioner, texts: SystemTexts, sort_keys: bool) -> None:
        self.parse: Callable[[Raw], Any] = (lambda raw: sorted_keys(parse(raw))) if sort_keys else parse
        self._dialect = dialect
        self._tree = tree
        self._store = tree.store
        self._sectioner = sectioner
        self._texts = texts
        self._tool_lists: dict[int, Run] = {}
        self._tools: dict[int, Run] = {}
        self._systems: dict[int, System] = {}
        self._items: dict[int, _Item] = {}
        self._starts: Starts[_SoFar] = Starts()

    def read(self, body: Body, model: str, session: str | None) -> Parsed:
        tools, system = _NO_BLOCKS, self._texts.empty
        for key in self._dialect.tools_keys:
            if key in body and not tools.blocks:
                tools = self._tool_list(body[key], model)
        for key in self._dialect.system_keys:
            if key in body and not system.blocks:
                system = self._system(body[key])

        path, marks, images, leading = self._history(body, model, session)
        return Parsed(tools, self._texts.joined(system, leading), path, marks, images, leading)

    def _history(self, body: Body, model: str, session: str | None) -> tuple[Path, Marks, bool, System]:
        array = memoryview(body.get(self._dialect.history_key, b""))
        known, so_far = self._starts.take(session, array)
        unread = b"[" + array[known:] if known else bytes(array)
        items = split_items(unread) if known else elements(unread)
        if so_far is None:
            leading = self._texts.empty if has(body, "previous_response_id") else self._take_leading(items, model)
            so_far = _SoFar((), 0, (), False, leading)

        depth, marks, images = so_far.depth, so_far.marks, so_far.images
        blocks: list[Block] = []
        resume, resume_at = None, 0
        for index, element in enumerate(items):
            item = self._items.get(digest := digest_of(element))
            if item is None or item.only_system:
                item = self._item(element, digest, model, leading=False)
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
            resume.path, end = path, len(unread)
            for element in reversed(items[resume_at:]):
                end = unread.rfind(element, 0, end)
            if end > 0:  # it is not found in JSON that had to be written anew to be read
                self._starts.keep(session, array[: end - len(unread)], resume)
        return path, marks, images, so_far.leading

    def _take_leading(self, items: list[Raw], model: str) -> System:
        """The system text that a history starts with. Items that hold nothing else are removed."""
        leading, taken = self._texts.empty, 0
        for element in items:
            item = self._items.get(digest := digest_of(element)) or self._item(element, digest, model, leading=True)
            if item.system:
                leading = self._texts.joined(leading, item.system)
            if not item.only_system:
                break
            taken += 1
        del items[:taken]
        return leading

    def _item(self, element: Raw, digest: int, model: str, leading: bool) -> _Item:
        messages = self._dialect.messages(self.parse(element))
        is_system = bool(messages) and messages[0].role in SYSTEM_ROLES
        if is_system and leading:
            system = self._texts.system(messages[:1])
            item = _Item(self.run(messages[1:], model), system, len(messages) == 1)
        else:
            item = _Item(self.run(messages, model), None, False)
        if leading or not is_system:  # the same JSON reads otherwise at the start
            self._items[digest] = item
        if item.run.marks and not is_system and (unmarked := _without_marker(bytes(element))):
            self._items[digest_of(unmarked)] = _Item(Run(item.run.blocks, (), item.run.images), None, False)
        return item

    def _system(self, raw: Raw) -> System:
        if (system := self._systems.get(digest := digest_of(raw))) is None:
            parts = self._dialect.system(self.parse(raw))
            system = self._systems[digest] = self._texts.system([Message("system", parts)])
        return system

    def _tool_list(self, raw: Raw, model: str) -> Run:
        if (tools := self._tool_lists.get(digest := digest_of(raw))) is None:
            blocks: list[Block] = []
            marks: list[tuple[int, int]] = []
            for element in elements(raw):
                if (run := self._tools.get(key := digest_of(element))) is None:
                    parts = self._dialect.tools(self.parse(element))
                    run = self._tools[key] = self.run([Message(TOOLS, parts, opens=False)], model)
                if run.marks:
                    marks += [(len(blocks) + depth, lifetime) for depth, lifetime in run.marks]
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


_NO_BLOCKS = Run()


def _without_marker(element: bytes) -> bytes | None:
    """A marked message as the next request will send it. None where more than its one marker might be meant."""
    head, found, marker = element.rpartition(b'"cache_control"')
    unmarked = head.rstrip(b", ") + marker.partition(b"}")[2]
    return unmarked if found and b"cache" not in unmarked else None
