"""A document's parts, written as Markdown or as one HTML page. All text in them is taken literally."""

from collections.abc import Callable, Sequence
from html import escape
from importlib import resources
from string import Template
from typing import TypeAlias
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import asdict

from prefixscope.diagnosis.side_by_side import State
from prefixscope.prompts.inert import inert_line
from prefixscope.reports.colors import LIGHT, Colors
from prefixscope.reports.export.svg import Canvas
from prefixscope.reports.markup import escaped, fenced, table


class Heading(Struct):
    level: int
    text: str


class Paragraph(Struct):
    text: str
    strong: bool = False


class Bullets(Struct):
    items: Sequence[str]


class Table(Struct):
    """The first row is the head. The first column holds words, and the others figures."""

    rows: Sequence[Sequence[str]]


class Code(Struct):
    language: str
    lines: Sequence[str]


class Picture(Struct):
    name: str
    description: str
    draw: Callable[[Colors], Canvas]


Part: TypeAlias = Heading | Paragraph | Bullets | Table | Code | Picture


def markdown(parts: Sequence[Part], file_of: Callable[[Picture], str]) -> str:
    def written(part: Part) -> str:
        match part:
            case Heading(level, text):
                return f"{'#' * level} {escaped(text)}"
            case Paragraph(text, strong):
                return f"**{escaped(text)}**" if strong else escaped(text)
            case Bullets(items):
                return "\n".join(f"- {escaped(item)}" for item in items)
            case Table(rows):
                head, *body = ([escaped(cell) for cell in row] for row in rows)
                return "\n".join(table(head, body, right=range(1, len(head))))
            case Code(language, lines):
                return fenced("\n".join(map(inert_line, lines)), language)
            case Picture():
                return f"![{escaped(part.description)}]({quote(file_of(part))})"

    return "\n\n".join(map(written, parts)) + "\n"


def _element(name: str, text: str, kind: str = "") -> str:
    opening = f'{name} class="{kind}"' if kind else name
    return f"<{opening}>{escape(inert_line(text))}</{name}>"


def html(parts: Sequence[Part], colors: Colors) -> str:
    """A dark page prints light, so it holds its pictures in both colours."""

    def written(part: Part) -> str:
        match part:
            case Heading(level, text):
                return _element(f"h{level}", text)
            case Paragraph(text, strong):
                return _element("p", text, "strong" * strong)
            case Bullets(items):
                return f"<ul>{''.join(_element('li', item) for item in items)}</ul>"
            case Table(rows):
                lines = ("".join(_element("td" if at else "th", cell) for cell in row) for at, row in enumerate(rows))
                return f'<div class="table"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'
            case Code(language, lines):
                kinds = {"-": "removed", "+": "added"} if language == "diff" else {}
                return f"<pre>{''.join(_element('code', line, kinds.get(line[:1], '')) for line in lines)}</pre>"
            case Picture():
                versions = {"screen": colors, "paper": LIGHT} if colors.dark else {"both": colors}
                return "".join(
                    f'<figure class="{use}">{part.draw(own).markup()}</figure>' for use, own in versions.items()
                )

    page = Template(resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return page.substitute(
        title=_element("title", next(part.text for part in parts if isinstance(part, Heading))),
        screen_colors=_variables(colors),
        paper_colors=_variables(LIGHT),
        body="\n".join(map(written, parts)),
    )


def _variables(colors: Colors) -> str:
    named = {name: value for name, value in asdict(colors).items() if isinstance(value, str)}
    named |= {"good": colors.states[State.READ], "bad": colors.states[State.WASTED_TAIL]}
    scheme = f"color-scheme: {'dark' if colors.dark else 'light'};"
    return " ".join([scheme, *(f"--{name}: {value};" for name, value in named.items())])
