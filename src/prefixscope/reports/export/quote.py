"""The one line of each request at which they part, as tokens."""

import re
import unicodedata
from enum import Enum, auto
from typing import NamedTuple

from rich.cells import cell_len

from prefixscope.diagnosis.alignment import gaps
from prefixscope.prompts.inert import MASK, inert_line
from prefixscope.prompts.tokens import Tokenizer, drawable

PADDING = 0.7
"""The cells that a token takes beyond its text."""
_COLUMNS = 72
_LEAD = 42
"""The most cells of equal text before the divergence."""
_REACH = 400
_LONGEST_TOKEN = 24
_REDACTED = "   "
_SPACES = str.maketrans({" ": "·", "\t": "→", "\n": "↵", "\r": "←"})


class Role(Enum):
    SAME = auto()
    FIRST = auto()
    CHANGED = auto()


class Token(NamedTuple):
    text: str
    role: Role


class Line(NamedTuple):
    tokens: list[Token]
    """It has no FIRST token where the text simply ends."""
    cut: bool


class Quote(NamedTuple):
    before: Line
    after: Line
    cut: bool
    """The line began earlier."""
    redacted: bool


def quote(before: str, after: str, offset: int, tokenizer: Tokenizer, redact: bool) -> Quote:
    """The texts are masked already, and their first divergent tokens start at `offset`."""
    line_start = after.rfind("\n", 0, offset) + 1
    start = max(line_start, offset - _REACH)
    # A value may look like a key on only one side.
    shared = "".join(
        MASK if MASK in pair else pair[0] for pair in zip(before[start:offset], after[start:offset], strict=False)
    )
    rests = [
        _split(re.split(r"(?<=\n)(?=\s*\S)", text[offset : offset + _REACH], maxsplit=1)[0], tokenizer)
        for text in (before, after)
    ]

    changed: tuple[set[int], set[int]] = (set(), set())
    for gap in gaps(*rests):
        changed[0].update(range(gap.old_start, gap.old_end))
        changed[1].update(range(gap.start, gap.end))
    bare = ["".join("".join(rest[at] for at in sorted(own)).split()) for rest, own in zip(rests, changed, strict=True)]
    firsts = ["".join(rest[:1]).strip() for rest in rests]
    spacing = bare[0] == bare[1] or firsts[0] == firsts[1] or not all(firsts)

    def shown(text: str, role: Role) -> Token:
        if redact:
            return Token(_REDACTED, role)
        if role is not Role.SAME:
            text = text.translate(_SPACES) if spacing or "\r" in text else text
            text = "".join(map(_spelt_if_invisible, text))
        text = inert_line(text if role is not Role.SAME else text.rstrip("\r\n"))
        return Token(text if len(text) <= _LONGEST_TOKEN else text[: _LONGEST_TOKEN - 1] + "…", role)

    lead = [shown(text, Role.SAME) for text in _split(shared, tokenizer)]
    kept = _fitting(lead[::-1], _LEAD)[::-1]
    room = _COLUMNS - sum(cell_len(token.text) + PADDING for token in kept)
    lines = []
    for rest, own in zip(rests, changed, strict=True):
        roles = (Role.FIRST if not at else Role.CHANGED if at in own else Role.SAME for at in range(len(rest)))
        tokens = [token for token in map(shown, rest, roles) if token.text]
        fitting = _fitting(tokens, room) or tokens[:1]
        lines.append(Line(kept + fitting, len(fitting) < len(tokens)))
    return Quote(lines[0], lines[1], len(kept) < len(lead) or start > line_start, redact)


def _split(text: str, tokenizer: Tokenizer) -> list[str]:
    """What is masked stays in one piece."""
    parts = enumerate(re.split(f"({MASK}+)", text))
    return drawable(token for at, part in parts for token in ([part[:8]] if at % 2 else tokenizer.split(part)))


def _spelt_if_invisible(character: str) -> str:
    invisible = unicodedata.category(character) in ("Cc", "Cf", "Zs", "Zl", "Zp") and character not in " \t\n\u200d"
    return f"<U+{ord(character):04X}>" if invisible else character


def _fitting(tokens: list[Token], cells: float) -> list[Token]:
    for count, token in enumerate(tokens):
        if (cells := cells - cell_len(token.text) - PADDING) < 0:
            return tokens[:count]
    return tokens
