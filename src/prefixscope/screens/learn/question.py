"""A lesson's story and question, and the reveal once it is answered."""

from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from prefixscope.screens.learn.page import Page
from prefixscope.screens.learn.voice import Voice, clickable, wrapped
from prefixscope.widgets.paint import Paint
from prefixscope.workshop.exercise import Exercise


class Question(Page[int | None]):
    """Its result is the number of the choice, or None if the learner backs out."""

    DEFAULT_CSS = "Question VerticalScroll { align: center top; } Question #body { margin-top: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "cursor(1)", priority=True),
        Binding("up,k", "cursor(-1)", priority=True),
        *(Binding(str(number), f"choose({number})") for number in range(1, 7)),
        Binding("enter,space", "go_on"),
        Binding("escape,q", "back"),
    ]

    def __init__(self, voice: Voice, exercise: Exercise, chosen: int | None = None) -> None:
        super().__init__(voice)
        self._exercise, self._chosen = exercise, chosen
        self._cursor = 1

    @property
    def _count(self) -> int:
        return len(self._exercise.lesson.wording(self.voice.language).choices)

    def on_resize(self) -> None:
        """Held from the top, so that the reveal does not move the choices."""
        self.query_one("#body").styles.margin = (max(1, (self.size.height - 22) // 2), 0, 0, 0)

    def heading(self, paint: Paint) -> Text:
        return Text(self.voice.title(self._exercise.lesson), paint.strong)

    def body(self, paint: Paint, width: int) -> Text:
        say, fill, answer = self.voice, self._exercise.fill, self._exercise.outline.answer
        wording = self._exercise.lesson.wording(say.language)
        lines = [wrapped(Text(fill(wording.story), paint.plain), width), Text()]
        lines += [wrapped(Text(fill(wording.question), paint.strong), width), Text()]
        for number, choice in enumerate(wording.choices, 1):
            if self._chosen is None:
                mark, style = ("▸", paint.accent) if number == self._cursor else (" ", paint.plain)
            else:
                marks = {self._chosen: ("✗", paint.bad), answer: ("✓", paint.good)}
                mark, style = marks.get(number, (" ", paint.muted))
            line = wrapped(Text(fill(choice), style), width, Text(f" {mark} {number}  ", style))
            lines.append(clickable(line, f"choose({number})"))
        if self._chosen is not None:
            right = self._chosen == answer
            verdict = say("right") if right else say("wrong", answer=answer)
            reveal = Text(say.join((verdict, fill(wording.reveal))), paint.plain)
            reveal.stylize(paint.good if right else paint.bad, 0, len(verdict))
            lines += [Text(), wrapped(reveal, width), Text(), clickable(Text(say("go_on"), paint.accent), "go_on")]
        return Text("\n").join(lines)

    def keys(self) -> list[tuple[str, str]]:
        first = [("Enter", "go_on")] if self._chosen else [("↑↓", "choose"), (f"Enter / 1-{self._count}", "answer")]
        return [*first, ("l", "language"), ("Esc", "back")]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._chosen is None or action not in ("cursor", "choose")

    def action_cursor(self, by: int) -> None:
        self._cursor = (self._cursor - 1 + by) % self._count + 1
        self.redraw()

    def action_choose(self, number: int) -> None:
        if number <= self._count:
            self._chosen = number
            self.redraw()
            self.call_after_refresh(self.query_one(VerticalScroll).scroll_end, animate=False)

    def action_go_on(self) -> None:
        if self._chosen is None:
            self.action_choose(self._cursor)
        else:
            self.finish(self._chosen)

    def action_back(self) -> None:
        self.finish(None)
