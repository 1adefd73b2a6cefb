"""The learner's language, and lines of text in it."""

import re
from collections.abc import Iterable, Iterator

from rich.cells import cell_len, chop_cells
from rich.style import Style
from rich.text import Text

from prefixscope.prompts.inert import inert_line
from prefixscope.widgets.key_bar import key_hint, key_line
from prefixscope.widgets.paint import Paint
from prefixscope.workshop.loading import Lesson
from prefixscope.workshop.phrases import Phrase
from prefixscope.workshop.schema import Language

# Chinese may break after any character, but not before closing punctuation or after opening punctuation.
_WORD = re.compile(r"[“（]*(?:[\u3400-\u9fff]|[^\s\u3000-\u9fff\uff00-\uffef]+|.)[，。、；：？！”）…]* *")


class Voice:
    """All screens share one, so that a change of language reaches them all."""

    def __init__(self, language: Language) -> None:
        self.language = language

    def switch(self) -> None:
        self.language = "zh" if self.language == "en" else "en"

    def __call__(self, phrase: Phrase | str, /, **values: object) -> str:
        return (Phrase(phrase, **values) if isinstance(phrase, str) else phrase).text(self.language)

    def join(self, sentences: Iterable[str]) -> str:
        return (" " if self.language == "en" else "").join(sentences)

    def title(self, lesson: Lesson) -> str:
        title = inert_line(lesson.wording(self.language).title)
        return f"{self('lesson', number=lesson.number)} · {title}" if lesson.number else title

    def keys(self, keys: Iterable[tuple[str, str]], paint: Paint, width: int) -> Text:
        hints = (key_hint(key, self(f"key_{name}"), paint) for key, name in keys)
        return key_line(hints, width, gap=2 + (width >= 100))


def clickable(text: Text, action: str) -> Text:
    text.stylize(Style.from_meta({"@click": f"screen.{action}"}))
    return text


def wrapped(text: Text, width: int, lead: Text | None = None) -> Text:
    """Textual breaks lines only at spaces, which Chinese lacks. `lead` hangs to the left of the first line."""
    lead = lead or Text()
    room = max(8, width - lead.cell_len)
    lines = [line for whole in text.split(allow_blank=True) for line in whole.divide(_breaks(whole.plain, room))]
    for line in lines:
        line.rstrip()
    return Text.assemble(lead, Text("\n" + " " * lead.cell_len).join(lines))


def _breaks(line: str, width: int) -> Iterator[int]:
    used = at = 0
    for word in _WORD.findall(line):
        for part in chop_cells(word, width) if cell_len(word.rstrip()) > width else [word]:
            if used and used + cell_len(part.rstrip()) > width:
                yield at
                used = 0
            used, at = used + cell_len(part), at + len(part)
