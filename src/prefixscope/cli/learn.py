import sys
from typing import TYPE_CHECKING

import click

from prefixscope.cli._shared import print_lines
from prefixscope.cli.explore import raise_frame_rate, run_app

if TYPE_CHECKING:
    from prefixscope.workshop.loading import Lesson
    from prefixscope.workshop.schema import Language


@click.command("learn")
@click.argument("lesson", required=False)
@click.option("--lang", "language", type=click.Choice(["en", "zh"]), default="en", help="English or Chinese.")
@click.option("--light", is_flag=True, help="Start in the light theme.")
@click.option(
    "--check", is_flag=True, help="Test that the solution meets the goal, and the start and wrong fixes fail."
)
def command(lesson: str | None, language: "Language", light: bool, check: bool) -> None:
    """Take the workshop: twelve lessons on prompt caches.

    LESSON is a number, a name or your own lesson file. Without one, a menu opens.
    """
    from prefixscope.workshop.loading import find_lesson, shipped_lessons

    lessons = shipped_lessons()
    chosen = None if lesson is None else find_lesson(lesson, lessons)
    if check:
        results = [_check(each, language) for each in ([chosen] if chosen else lessons)]
        click.get_current_context().exit(0 if all(results) else 1)
    if not sys.stdout.isatty():
        raise click.UsageError("The workshop needs a terminal. Without one, only --check works.")
    raise_frame_rate()
    from prefixscope.learn_app import LearnApp
    from prefixscope.workshop.exercise import Exercise

    run_app(LearnApp(lessons, Exercise(chosen) if chosen else None, language, light))


def _check(lesson: "Lesson", language: "Language") -> bool:
    from prefixscope.prompts.inert import inert_line
    from prefixscope.workshop.exercise import Exercise

    trials = Exercise(lesson).trials()
    lines = [lesson.path.name if trials else f"{lesson.path.name}: no goal to check"]
    for trial in trials:
        outcome = trial.outcome
        phrases = [outcome.refusal] if outcome.refusal else [check.phrase for check in outcome.checks]
        reasons = "; ".join(phrase.text(language) for phrase in phrases)
        result = f"{'ok' if trial.as_intended else 'WRONG':5} {'passes' if outcome.met else 'fails':6}"
        lines.append(f"  {result} {trial.edits or '(the start)':24}  {reasons}")
    print_lines(map(inert_line, lines))
    return all(trial.as_intended for trial in trials)
