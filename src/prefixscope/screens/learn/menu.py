"""The list of lessons."""

from collections.abc import Callable, Sequence, Set
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from prefixscope.screens.learn.page import Page
from prefixscope.screens.learn.voice import Voice, clickable, wrapped
from prefixscope.widgets.paint import Paint
from prefixscope.widgets.rows import fitted
from prefixscope.workshop.loading import COURSE_LENGTH, Lesson, name_of


class Menu(Page[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "cursor(1)", priority=True),
        Binding("up,k", "cursor(-1)", priority=True),
        *(Binding(str(number), f"open({number - 1})") for number in range(1, 10)),
        Binding("enter,space", "open"),
        Binding("q", "app.quit"),
    ]

    def __init__(
        self, voice: Voice, lessons: Sequence[Lesson], solved: Set[Lesson], begin: Callable[[Lesson], None]
    ) -> None:
        super().__init__(voice)
        self.cursor = 0
        self._lessons, self._solved, self._begin = lessons, solved, begin

    def heading(self, paint: Paint) -> Text:
        progress = self.voice("progress", done=len(self._solved), all=len(self._lessons))
        return Text.assemble(("prefixscope learn", paint.strong), (f" · {progress}", paint.muted))

    def body(self, paint: Paint, width: int) -> Text:
        say = self.voice
        lines = [Text(say("workshop"), paint.strong)]
        for at, lesson in enumerate(self._lessons):
            if group := {0: "course", COURSE_LENGTH: "further"}.get(at):
                lines += [Text(), Text(say(group), paint.accent)]
            line = Text.assemble(
                (" ▸ " if at == self.cursor else "   ", paint.accent),
                (f"{lesson.number:>2}  ", paint.muted),
                (fitted(lesson.wording(say.language).title, max(10, min(34, width - 35))), paint.plain),
                (fitted(name_of(lesson), 16), paint.muted),
                (fitted(f"✓ {say('solved')}" * (lesson in self._solved), 11), paint.good),
            )
            line.stylize(paint.cursor if at == self.cursor else "")
            lines.append(clickable(line, f"open({at})"))
        return Text("\n").join([*lines, Text(), wrapped(Text(say("synthetic"), paint.muted), width)])

    def keys(self) -> list[tuple[str, str]]:
        return [("↑↓", "choose"), ("Enter", "open"), ("d", "theme"), ("l", "language"), ("q", "quit")]

    def action_cursor(self, by: int) -> None:
        self.cursor = (self.cursor + by) % len(self._lessons)
        self.redraw()
        column = self.query_one(VerticalScroll)
        column.scroll_to(y=column.max_scroll_y * self.cursor // (len(self._lessons) - 1), animate=False)

    def action_open(self, at: int | None = None) -> None:
        if self.is_active:
            self._begin(self._lessons[self.cursor if at is None else at])
