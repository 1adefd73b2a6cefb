"""Markdown in which log text stays text."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from prefixscope.prompts.inert import inert, inert_line

# Beside Markdown's own marks: what wikis turn into links, mentions, maths or emoji.
_SPECIAL = re.compile(
    r"[\\`*\[\]<>|~&@!]|\$(?![\d,.]+\b)|(?<![^\W_])_|_(?![^\W_])|:(?=[^\s\d])"
    r"|(?<=/)/|(?<=www)\.|^[-+=#]|(?<=^\d)[.)]",
    re.I,
)


def escaped(line: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", inert_line(line).strip())


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(line: str) -> str:
    line = inert_line(line) or " "
    ticks, space = _ticks(line, 1), " " * ("`" in line)
    return f"{ticks}{space}{line}{space}{ticks}"


def fenced(text: str, language: str = "text") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{inert(text)}\n{ticks}"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> Iterator[str]:
    """The cells are Markdown. `right` names the columns to align right."""
    rule = ["---:" if column in right else "---" for column in range(len(heads))]
    for row in (heads, rule, *rows):
        # A bar ends a cell even inside a code span.
        yield "| " + " | ".join(re.sub(r"\\*\|", r"\\|", cell) for cell in row) + " |"
