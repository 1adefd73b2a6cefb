"""Find a lesson's file, and check everything that can be checked before it is simulated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from prefixscope.errors import InputError
from prefixscope.logs.scenario.limits import MAX_FILE_BYTES
from prefixscope.logs.scenario.source import Place, Source
from prefixscope.logs.scenario.templates import templates_in
from prefixscope.whatif.plan import EDITS, Plan, parse_edits
from prefixscope.workshop.measures import FIGURES
from prefixscope.workshop.schema import Goal, Language, Outline, Wording

COURSE_LENGTH = 5
"""The first lessons make the 45-minute course."""

_FOLDER = Path(__file__).with_name("lessons")


@dataclass(frozen=True, eq=False)
class Lesson:
    path: Path
    source: Source
    outline: Outline
    number: int | None
    """None for a teacher's own file."""

    @property
    def place(self) -> Place:
        return Place((self.source,), ("lesson",))

    def wording(self, language: Language) -> Wording:
        """In the other language if the lesson has only one. Its figures are not filled in."""
        en, zh = self.outline.en, self.outline.zh
        return next(filter(None, (en, zh) if language == "en" else (zh, en)))


def shipped_lessons() -> list[Lesson]:
    return [read_lesson(path, number) for number, path in enumerate(sorted(_FOLDER.glob("*.toml")), 1)]


def name_of(lesson: Lesson) -> str:
    return lesson.path.stem.partition("-")[2]


def find_lesson(wanted: str, shipped: list[Lesson]) -> Lesson:
    """By number, by name or by file."""
    for lesson in shipped:
        if wanted.lower().lstrip("0") in (str(lesson.number), name_of(lesson)):
            return lesson
    if re.fullmatch(r"[\w-]{0,100}", wanted) and not Path(wanted).is_file():
        names = ", ".join(map(name_of, shipped))
        raise InputError(f"there is no lesson {wanted!r}; give 1 to {len(shipped)}, a lesson file, or one of {names}")
    return read_lesson(Path(wanted))


def read_lesson(path: Path, number: int | None = None) -> Lesson:
    try:
        with path.open("rb") as file:
            source = Source(file.read(MAX_FILE_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    place = Place((source,), ("lesson",))
    if "lesson" not in source.tables:
        raise place.error("missing; a lesson is a scenario with a [lesson] table")
    try:
        outline = msgspec.convert(source.tables["lesson"], Outline)
    except msgspec.ValidationError as error:
        raise _located(str(error), place) from None
    wordings = {name: wording for name, wording in (("en", outline.en), ("zh", outline.zh)) if wording}
    if not wordings:
        raise place.error("needs its text in [lesson.en], [lesson.zh] or both")
    for name, wording in wordings.items():
        templates_in(source.tables["lesson"][name], place / name, FIGURES)
        _check_wording(outline, wording, place, name)
    if len({(len(wording.choices), len(wording.hints)) for wording in wordings.values()}) > 1:
        raise (place / "zh").error("needs as many choices and hints as [lesson.en]")
    if outline.goal:
        _check_goal(outline.goal, place / "goal")
    elif outline.opens_with == "goal":
        raise (place / "opens_with").error("needs a [lesson.goal]")
    return Lesson(path, source, outline, number)


def plan_at(edits: str, place: Place) -> Plan:
    try:
        return parse_edits(edits)
    except InputError as error:
        raise place.error(str(error), edits) from None


def trials(goal: Goal, place: Place) -> Iterator[tuple[str, Place]]:
    """The solution, then the wrong fixes."""
    yield goal.solution, place / "solution"
    yield from ((edits, place / "wrong" / at) for at, edits in enumerate(goal.wrong))


def _located(message: str, place: Place) -> InputError:
    """msgspec ends its message with a path such as `$.goal.wrong[0]`."""
    problem, _, path = message.partition(" - at `$")
    for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
        place /= key or int(index)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        return (place / unknown[1]).error("unknown key")
    return place.error(re.sub(r"Object missing required field (.*)", r"\1 is missing", problem))


def _check_wording(outline: Outline, wording: Wording, place: Place, language: str) -> None:
    if not 1 <= outline.answer <= len(wording.choices):
        raise (place / "answer").error(f"expected the number of a choice, from 1 to {len(wording.choices)}")
    if len(wording.bills) != len(outline.bills):
        raise (place / language / "bills").error(f"expected {len(outline.bills)} labels, one for each of lesson.bills")
    if outline.goal and not (wording.goal and wording.hints):
        raise (place / language).error("a lesson with a [lesson.goal] needs `goal` and `hints`")
    if not outline.goal and (wording.goal or wording.hints):
        raise (place / language).error("`goal` and `hints` need a [lesson.goal]")


def _check_goal(goal: Goal, place: Place) -> None:
    if (goal.hit_rate, goal.saving, goal.lost_tokens) == (None, None, None):
        raise place.error("give at least one of hit_rate, saving, lost_tokens")
    if goal.across and goal.lost_tokens is None:
        raise (place / "across").error("needs `lost_tokens`")
    for at, allowed in enumerate(goal.allow):
        (place / "allow" / at).require("edit", allowed.partition(" ")[0], EDITS)
    for edits, where in trials(goal, place):
        plan_at(edits, where)
