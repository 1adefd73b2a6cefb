"""Tokenizers: the shipped `o200k_base`, and what any other must provide."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from importlib import resources
from itertools import accumulate, count, pairwise
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from tiktoken import Encoding

WINDOW = 8_000
"""Longer texts are tokenised in windows: tiktoken panics on a megabyte of spaces."""
REACH = 200
"""How far to look for a cut."""

# No token spans these places: before a lone space that precedes a word, and at the start of most lines.
_CUT = r"(?<=\S)(?= \w)|(?<=\n)(?=[^\s/])"
_EMOJI_PART = re.compile("[\u200d\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
_FIRST_CUT = re.compile(_CUT)
_LAST_CUT = re.compile(f"(?s:.*)(?:{_CUT})")


def cut_before(text: str, end: int, reach: int = REACH) -> int:
    """The last place that is a token boundary whatever follows `text[:end]`, or the farthest place within reach."""
    start = max(0, end - reach)
    # The pattern is slow over a long run without spaces, so it starts at the last one.
    last_space = max(text.rfind(" ", start, end), text.rfind("\n", start, end), start)
    match = _LAST_CUT.match(text, start, min(end, last_space + 2))
    return match.end() if match else start


def cut_after(text: str, start: int) -> int:
    """The first certain token boundary after `start`, or the farthest place within reach."""
    end = min(len(text), start + REACH)
    match = _FIRST_CUT.search(text, start + 1, end)
    return match.start() if match else end


def windows(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > WINDOW:
        end = cut_before(text, start + WINDOW, WINDOW // 2)
        yield text[start:end]
        start = end
    yield text[start:]


class Tokenizer(ABC):
    name: str
    exact = False
    """Whether it is the model's own."""
    cuts_at_lines = False
    """Whether a text that ends a line keeps its tokens when another line follows."""

    @abstractmethod
    def encode(self, text: str) -> list[int]: ...

    @abstractmethod
    def split(self, text: str) -> list[str]:
        """One string for each token. A character that takes several tokens goes to the first; the rest are empty."""

    @abstractmethod
    def frame(self, role: str) -> tuple[str, ...]:
        """The tokens that close one message and open the next."""

    def template_overhead(self, has_system: bool) -> tuple[int, int] | None:
        """The tokens that a model's own chat template adds before and after the framed messages."""
        return None

    def count_request(self, body: Mapping[str, msgspec.Raw]) -> int | None:
        """The tokens of a whole request under the model's own chat template, if this tokenizer has one."""
        return None

    def count(self, text: str) -> int:
        if len(text) <= WINDOW:
            return _count_window(self, text) if text else 0
        return sum([_count_window(self, window) for window in windows(text)])

    def count_all(self, texts: list[str]) -> list[int]:
        return [self.count(text) for text in texts]


@lru_cache(2_048)
def _count_window(tokenizer: Tokenizer, window: str) -> int:
    """Versions of a long text share most of their windows, and the words around a value recur."""
    return len(tokenizer.encode(window))


@lru_cache(8_192)
def split_short(tokenizer: Tokenizer, text: str) -> list[str]:
    """The same few words are compared and drawn again and again."""
    return tokenizer.split(text)


def drawable(tokens: Iterable[str]) -> list[str]:
    """Without the empty ones, and with each mark, skin tone or joined emoji on the token that it belongs to."""
    joined: list[str] = []
    for token in filter(None, tokens):
        if joined and not token.isascii() and (_attaches(token[0]) or joined[-1].endswith("\u200d")):
            joined[-1] += token
        else:
            joined.append(token)
    return joined


def _attaches(character: str) -> bool:
    return unicodedata.category(character)[0] == "M" or bool(_EMOJI_PART.match(character))


class O200k(Tokenizer):
    name = "o200k_base"
    cuts_at_lines = True

    def encode(self, text: str) -> list[int]:
        encode = _encoding().encode_ordinary
        if len(text) <= WINDOW:
            return encode(text)
        return [token for window in windows(text) for token in encode(window)]

    def split(self, text: str) -> list[str]:
        ends = accumulate(map(_characters, self.encode(text)), initial=0)
        return [text[start:end] for start, end in pairwise(ends)]

    def frame(self, role: str) -> tuple[str, ...]:
        return ("<|end|>", "<|start|>", role, "<|message|>")

    def count_all(self, texts: list[str]) -> list[int]:
        """One call for all short texts, since a thread waits for the interpreter lock after each call."""
        short = [text for text in texts if len(text) <= WINDOW and _SEPARATOR not in text]
        joined = _SEPARATOR.join([*short, ""])
        tokens = _encoding().encode(joined, allowed_special={_SEPARATOR}, disallowed_special=())
        counts = {}
        start = 0
        for text in short:
            end = tokens.index(_SEPARATOR_TOKEN, start)
            counts[text] = end - start
            start = end + 1
        return [counts[text] if text in counts else self.count(text) for text in texts]


_SEPARATOR = "\0<|next text|>\1"
_SEPARATOR_TOKEN = 200_000
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
# Part of the encoding's definition, like the table; tiktoken gives it out only together with a download.
_WORDS = "|".join(
    (
        f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}",
        f"{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}",
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    )
)


def o200k_table() -> list[bytes]:
    """The tokens in order of rank. tiktoken's own file, of base64 lines, takes five times as long to read."""
    packed = resources.files("prefixscope.prompts").joinpath("o200k_base.msgpack").read_bytes()
    return msgspec.msgpack.decode(packed, type=list[bytes])


@cache
def _encoding() -> "Encoding":
    from tiktoken import Encoding

    ranks = dict(zip(o200k_table(), count()))
    encoding = Encoding(
        "o200k_base", pat_str=_WORDS, mergeable_ranks=ranks, special_tokens={_SEPARATOR: _SEPARATOR_TOKEN}
    )
    ranks.clear()  # tiktoken has made its own copy, and would keep this one's 20 MB only for pickling
    return encoding


@cache
def _characters(token: int) -> int:
    """How many characters begin in a token."""
    return sum(byte & 0xC0 != 0x80 for byte in _encoding().decode_single_token_bytes(token))
