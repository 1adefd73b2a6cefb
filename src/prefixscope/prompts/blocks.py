"""Blocks and their pieces. Each distinct one is stored, tokenised and sized once."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from enum import Enum
from functools import lru_cache
from threading import RLock

from msgspec import Struct

from prefixscope.prompts.tokens import Tokenizer, cut_after, cut_before

NOT_LOGGED = "[not logged"
_MODULUS = 2**80 - 65
_BATCH_CHARACTERS = 500_000


class Kind(Enum):
    TOOL = "tool"
    SYSTEM = "system"
    TEXT = "text"
    CALL = "tool call"
    RESULT = "tool result"
    THINKING = "thinking"
    MEDIA = "media"

    __hash__ = object.__hash__  # Enum's own is written in Python, and blocks are keyed by kind


class Piece(Struct, eq=False, gc=False):
    """A stretch of a block that belongs to one section."""

    text: str
    section: str | None
    name: str
    """A tool's name."""
    starts_line: bool
    """After a line break, it has the tokens that it has alone."""
    ends_line: bool
    opaque: bool = False
    """The text only labels content that is not text, or is not in the log."""
    tokens: int = 0
    weight: float = 1.0
    """Provider tokens for each of ours."""
    calibrated: bool = False
    digest: int = 0
    shift: int = 0
    """With `digest`, gives the digest of joined texts without joining them. Set for system text only."""


class Block(Struct, eq=False, gc=False):
    """One element of a prompt as it was sent: a tool, a system block, or a part of a message."""

    kind: Kind
    role: str
    opens: bool
    """It is the first block of a message."""
    pieces: tuple[Piece, ...]
    content: int
    """Equal for equal text, however that is cut into pieces."""
    key: int
    """Equal for blocks that a cache cannot tell apart."""
    frame: tuple[str, ...]
    texts: tuple[str, ...]
    size: float = -1.0
    """In provider tokens; negative until it is sized."""

    @property
    def text(self) -> str:
        return "".join(self.texts)

    @property
    def name(self) -> str:
        """A tool's."""
        return self.pieces[0].name

    @property
    def stands_in(self) -> bool:
        """For text that the log lacks."""
        return self.pieces[0].opaque and self.texts[0].startswith(NOT_LOGGED)


class Store:
    """Interns pieces and blocks. While a log loads, a background thread counts their tokens."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.has_thinking = False
        self.lock = RLock()
        """Held by whoever makes blocks once the log has loaded."""
        self.tool_starts: dict[tuple[Block, Block], tuple[float, int]] = {}
        """What `divergence.shared_start` has found."""
        self._pieces: dict[tuple[str, str | None], Piece] = {}
        self._blocks: dict[tuple[Kind, str, bool, tuple[Piece, ...]], Block] = {}
        self._frame = lru_cache(None)(tokenizer.frame)
        self._seam = lru_cache(50_000)(self._count_seam)
        self._counter: ThreadPoolExecutor | None = None
        self._batches: list[Future[None]] = []
        self._uncounted: list[Piece] = []
        self._uncounted_characters = 0

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Meanwhile new pieces are counted in the background, and new blocks wait to be calibrated."""
        self._counter = ThreadPoolExecutor(1)
        try:
            yield
            self._submit()
            for batch in self._batches:
                batch.result()
        finally:
            self._counter.shutdown(wait=False, cancel_futures=True)
            self._counter, self._batches = None, []

    def piece(
        self, text: str, section: str | None = None, *, name: str = "", weight: float = 1.0, tokens: int | None = None
    ) -> Piece:
        """The piece with this text. Giving `tokens` makes it opaque."""
        if (piece := self._pieces.get((text, section))) is not None:
            return piece
        starts_line = self.tokenizer.cuts_at_lines and text[:1].strip() not in ("", "/")
        piece = Piece(text, section, name, starts_line, text[-1:] == "\n", False, 0, weight)
        if tokens is not None:
            piece.opaque, piece.tokens = True, tokens
        elif self._counter:
            self._uncounted.append(piece)
            self._uncounted_characters += len(text)
            if self._uncounted_characters > _BATCH_CHARACTERS:
                self._submit()
        else:
            piece.tokens = self.tokenizer.count(text)
        return self._pieces.setdefault((text, section), piece)

    def block(self, kind: Kind, role: str, opens: bool, pieces: tuple[Piece, ...]) -> Block:
        identity = (kind, role, opens, pieces)
        if (block := self._blocks.get(identity)) is not None:
            if block.size < 0 and not self._counter:  # a reply that never came back was left unsized
                self.measure(block)
            return block
        texts = (pieces[0].text,) if len(pieces) == 1 else tuple([piece.text for piece in pieces])
        content = hash((kind, role, _digest(pieces) if kind is Kind.SYSTEM else "".join(texts)))
        frame = self._frame(role) if opens else ()
        block = Block(kind, role, opens, pieces, content, hash((content, opens)), frame, texts)
        if not self._counter:
            self.measure(block)
        if kind is Kind.THINKING:
            self.has_thinking = True
        return self._blocks.setdefault(identity, block)

    def with_pieces(self, block: Block, pieces: Iterable[Piece]) -> Block:
        return self.block(block.kind, block.role, block.opens, tuple(pieces))

    def opening_a_message(self, block: Block, opens: bool = True) -> Block:
        return block if block.opens == opens else self.block(block.kind, block.role, opens, block.pieces)

    def measure(self, block: Block) -> float:
        block.size = len(block.frame) + self.size_of(block.pieces)
        return block.size

    def size_of(self, pieces: Sequence[Piece]) -> float:
        if len(pieces) == 1:
            return pieces[0].tokens * pieces[0].weight
        size = 0.0
        earlier, seamless = None, True
        for piece in pieces:
            size += piece.tokens * piece.weight
            seamless = seamless and (earlier is None or (earlier.ends_line and piece.starts_line))
            earlier = piece
        return size if seamless else size + self._seams(pieces)

    def _seams(self, pieces: Sequence[Piece]) -> int:
        """How many more tokens the joined text has than its pieces, since tokens can span a join."""
        extra = 0
        run: list[str] = []
        for piece in pieces:
            if run and (piece.opaque or (run[-1][-1:] == "\n" and piece.starts_line)):
                extra += self._seam(*run)
                run = []
            if not piece.opaque:
                head, tail = _edges(piece.text)
                run.append(head)
                if tail:
                    extra += self._seam(*run)
                    run = [tail]
        return extra + self._seam(*run)

    def _count_seam(self, *texts: str) -> int:
        count = self.tokenizer.count
        return count("".join(texts)) - sum(map(count, texts)) if len(texts) > 1 else 0

    def _submit(self) -> None:
        if self._counter and self._uncounted:
            self._batches.append(self._counter.submit(self._count, self._uncounted))
        self._uncounted, self._uncounted_characters = [], 0

    def _count(self, pieces: list[Piece]) -> None:
        for piece, tokens in zip(pieces, self.tokenizer.count_all([piece.text for piece in pieces]), strict=True):
            piece.tokens = tokens


def _digest(pieces: tuple[Piece, ...]) -> int:
    """A clock makes every system block distinct, so hashing whole texts would cost a drag their length."""
    digest = 1
    for piece in pieces:
        if not piece.shift:
            data = piece.text.encode("utf-8", "surrogatepass")
            piece.digest, piece.shift = int.from_bytes(data) % _MODULUS, pow(256, len(data), _MODULUS)
        digest = (digest * piece.shift + piece.digest) % _MODULUS
    return digest


@lru_cache(50_000)
def _edges(text: str) -> tuple[str, str]:
    """The text up to its first cut and from its last one; a text without cuts is all head."""
    first = cut_after(text, 0)
    return text[:first], text[max(first, cut_before(text, len(text))) :]
