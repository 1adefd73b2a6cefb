"""The workshop's application: it leads from the menu through a lesson to the next."""

from prefixscope.app import BaseApp
from prefixscope.errors import InputError
from prefixscope.screens.learn.lesson import LessonScreen
from prefixscope.screens.learn.menu import Menu
from prefixscope.screens.learn.question import Question
from prefixscope.screens.learn.voice import Voice
from prefixscope.workshop.exercise import Exercise
from prefixscope.workshop.loading import COURSE_LENGTH, Lesson
from prefixscope.workshop.schema import Language


class LearnApp(BaseApp):
    """Opens `first`, or else the menu. A teacher's own lesson has no menu behind it."""

    def __init__(
        self, lessons: list[Lesson], first: Exercise | None = None, language: Language = "en", light: bool = False
    ) -> None:
        super().__init__(light)
        self.solved: set[Lesson] = set()
        self._lessons, self._first = lessons, first
        self._voice = Voice(language)
        self._menu = Menu(self._voice, lessons, self.solved, self._open)

    def on_mount(self) -> None:
        if self._first is None or self._first.lesson.number:
            self.push_screen(self._menu)
        if self._first:
            self._begin(self._first)

    def _open(self, lesson: Lesson) -> None:
        try:
            self._begin(Exercise(lesson))
        except InputError as error:  # the user's settings file may be at fault
            self.exit(error)

    def _begin(self, exercise: Exercise) -> None:
        lesson = exercise.lesson
        self._menu.cursor = (lesson.number or 1) - 1
        # The course ends at the menu, which shows what is solved.
        last = lesson.number in (None, COURSE_LENGTH, len(self._lessons))

        def explore(chosen: int | None) -> None:
            screen = LessonScreen(self._voice, exercise, chosen, last, lambda: self.solved.add(lesson), leave)
            self.push_screen(screen)

        def leave(onward: bool) -> None:
            if isinstance(self.screen, LessonScreen):
                self.pop_screen()
            if lesson.number is None:
                self.exit()
            elif onward and not last:
                self._open(self._lessons[lesson.number])

        if exercise.outline.opens_with == "goal":
            explore(None)
        else:
            self.push_screen(
                Question(self._voice, exercise), lambda chosen: explore(chosen) if chosen else leave(False)
            )
