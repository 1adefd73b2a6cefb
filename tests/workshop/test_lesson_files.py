"""A teacher's own lesson. The example is the one in the manual."""

import random
import re
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from prefixscope.cli import main
from prefixscope.errors import InputError
from prefixscope.whatif.plan import parse_edits
from prefixscope.workshop.debrief import remarks, terms
from prefixscope.workshop.exercise import Exercise
from prefixscope.workshop.loading import find_lesson, read_lesson, shipped_lessons

MANUAL = (Path(__file__).parents[2] / "docs" / "lessons.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1].replace(
    "[lesson]\n", "traffic = { sessions = 4, turns = 2 }\n[lesson]\n"
)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "mine.toml"
        path.write_bytes(text.encode())
        return path

    return save


def learn(*arguments):
    return CliRunner().invoke(main, ["learn", *map(str, arguments)])


def test_check_passes_the_example_however_it_is_saved(saved):
    clean = learn(saved(EXAMPLE), "--check")
    assert clean.exit_code == 0
    assert re.search(r"ok +passes --move visitor:turn", clean.output)
    assert learn(saved("\ufeff" + EXAMPLE.replace("\n", "\r\n")), "--check").output == clean.output


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("lost_tokens = 0", "lost_tokens = 1_000_000"),
        ("lost_tokens = 0", "hit_rate = 1"),
        ('"--sort-tools"', '"--sort-tools --move visitor:turn"'),
    ],
)
def test_check_fails_a_goal_that_is_too_easy_or_too_hard(saved, old, new):
    result = learn(saved(EXAMPLE.replace(old, new)), "--check")
    assert result.exit_code == 1
    assert "WRONG" in result.output


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("answer = 2", "answer = 3", "from 1 to 2"),
        ("answer = 2", "anser = 2", "lesson.anser: unknown key"),
        ("lost_tokens = 0", "hit_rate = 85", "lesson.goal.hit_rate"),
        ("{{hit_rate}}", "{{hitrate}}", "the known ones are requests"),
        ('"--sort-tools"', '"--sort"', "unknown edit --sort"),
        ('"--sort-tools"', '"--plan other.toml"', "cannot include another"),
        ("--move visitor:turn", "--move guest:turn", "no section is named 'guest'"),
        ("lost_tokens = 0", 'allow = ["round"]\nlost_tokens = 0', "unknown edit 'round'"),
        ('choices = ["All of them.", ', "choices = [", "lesson.en.choices"),
        ("answer = 2", "bills = [{ changes = [{ tools = ['nope'] }] }]\nanswer = 2", "unknown tool 'nope'"),
    ],
)
def test_a_fault_names_its_line(saved, old, new, problem):
    text = EXAMPLE.replace(old, new) + "bills = ['label']\n" * ("bills" in new)
    line = text[: text.index(new)].count("\n") + 1
    with pytest.raises(InputError, match=rf"mine\.toml:{line}: .*{re.escape(problem)}"):
        Exercise(read_lesson(saved(text)))


def test_a_lesson_is_found_by_number_name_or_file(saved):
    lessons = shipped_lessons()
    assert [find_lesson(word, lessons).number for word in ("2", "02", "Midnight", "10")] == [2, 2, 2, 10]
    assert find_lesson(str(saved(EXAMPLE)), lessons).number is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["13"], "give 1 to 12"), (["gone.toml"], "gone.toml: No such file"), (["1"], "needs a terminal")],
)
def test_the_command_says_why_it_cannot_start(arguments, message):
    result = learn(*arguments)
    assert result.exit_code == 2
    assert message in result.output


def test_text_is_joined_filled_and_made_inert(saved):
    exercise = Exercise(read_lesson(saved(EXAMPLE)))
    assert exercise.lesson.wording("zh") is exercise.lesson.wording("en")
    assert exercise.fill("{{requests}} in\nall\n\n共有\n四个，\nok\x1b[/b]\n") == "8 in all\n\n共有四个，ok␛[/b]"


def test_an_unknown_price_is_never_a_saving(saved):
    text = EXAMPLE.replace("lost_tokens = 0", "saving = 0.1").replace("[lesson]\n", 'prompt.model = "own"\n[lesson]\n')
    exercise = Exercise(read_lesson(saved(text)))
    solution = exercise.trials()[1].outcome
    assert not solution.met
    assert "unknown" in solution.checks[0].phrase.text("en")
    assert "price is unknown" in terms(exercise.analysis.as_sent)[0].phrase().text("en")
    assert [phrase.name for phrase in remarks(exercise.analysis.simulate(parse_edits("--move visitor:turn")))] == [
        "mean"
    ]


def test_a_damaged_lesson_raises_only_input_errors(saved):
    values = ["0", "-1", "1e9", "true", '""', '"{{"', '"\\u001b"', "[]", "[[]]", "{}", "[{}]", "2026-01-01", '"--move"']
    values += ["[{ changes = [{}] }]", "[{ edits = '--lift x' }]", "2026-01-01T00:00:00", '"\'"', '"--edit a@0:b=>"']
    keys = ["bills", "across", "allow", "opens_with", "zh", "goal", "prefill_rate", "hints", '"a` - at `$.b"']
    draw, start, refused = random.Random(6), EXAMPLE.splitlines().index("[lesson]"), 0
    for _ in range(200):
        lines = EXAMPLE.splitlines()
        for _ in range(draw.randint(1, 2)):
            at, value = draw.randrange(start, len(lines)), draw.choice(values)
            line = lines[at]
            added = f"{line}\n{draw.choice(keys)} = {value}"
            lines[at] = draw.choice(["", line[: len(line) // 2], f"{line.partition(' =')[0]} = {value}", added, added])
        refused += 1
        with suppress(InputError):
            Exercise(read_lesson(saved("\n".join(lines)))).trials()
            refused -= 1
    assert 100 < refused < 200
