"""The workshop, by keys and mouse."""

import pytest
from rich.cells import cell_len
from rich.text import Text

from prefixscope.learn_app import LearnApp
from prefixscope.screens.learn.voice import wrapped
from prefixscope.workshop.exercise import Exercise
from prefixscope.workshop.loading import read_lesson, shipped_lessons

LESSONS = shipped_lessons()
SMALL = (80, 24)


def app_at(number, language="en"):
    return LearnApp(LESSONS, Exercise(LESSONS[number - 1]), language)


def lines(pilot):
    return [strip.text for strip in pilot.app.screen._compositor.render_strips()]


def shown(pilot):
    return " ".join(" ".join(lines(pilot)).split())


async def press(pilot, *keys):
    await pilot.press(*keys)
    await pilot.pause()
    while getattr(pilot.app.screen, "planner", None) and pilot.app.screen.planner.busy:
        await pilot.pause(0.01)
    await pilot.pause()


def spot(pilot, text):
    """Where a text first stands in the Sections panel."""
    return next((70, y) for y, line in enumerate(lines(pilot)) if text in line[57:] and line.endswith("│"))


async def drag(pilot, source, target):
    start, end = spot(pilot, source), spot(pilot, target)
    await pilot.mouse_down(offset=start)
    await pilot.hover(offset=end)
    await pilot.mouse_up(offset=end)
    await press(pilot)


async def choose_edit(pilot, words):
    await press(pilot, "e")
    options = pilot.app.screen.query_one("OptionList")
    options.highlighted = next(at for at, option in enumerate(options.options) if words in str(option.prompt))
    await press(pilot, "enter")


async def test_the_first_lesson_from_the_menu_to_the_next():
    async with LearnApp(LESSONS).run_test(size=SMALL) as pilot:
        await press(pilot)
        assert "The 45-minute course" in shown(pilot)
        await press(pilot, "enter")
        assert "✗ hit rate 0% (need ≥ 85%)" in shown(pilot)
        assert "100,000 conversations a day" in shown(pilot)
        await press(pilot, "b", "h")
        assert "Hint 1 of 3" in shown(pilot)
        assert "Plan" not in shown(pilot)
        await press(pilot, "space", "down", "down")
        assert "✗ hit rate 5" in shown(pilot)  # the end of the system text
        await press(pilot, "down", "down")
        assert "drop it here" in shown(pilot)
        assert not pilot.app.solved
        await press(pilot, "enter")
        assert "Goal met!" in shown(pilot)
        await press(pilot, "enter")
        assert "Why did it cost so much?" in shown(pilot)
        assert "A provider reuses" not in shown(pilot)
        await press(pilot, "1")
        assert "Not quite: it is 2. A provider reuses" in shown(pilot)
        await press(pilot, "enter")
        assert "× 53 × ($3.75 − $0.30) ÷ 1M" in shown(pilot)
        await press(pilot, "l")
        assert "未命中单价" in shown(pilot)
        await press(pilot, "enter")
        assert "第 2 课" in shown(pilot)
        await press(pilot, "escape")
        assert "已完成 1/12" in shown(pilot)


@pytest.mark.parametrize(
    ("number", "steps"),
    [
        (2, [("time", "newest turn")]),
        (3, ["Sort the tools"]),
        (4, ["Lift what varies"]),
        (5, ["lifetime to 1h"]),
        (7, [("time", "newest turn"), ("tone", "newest turn")]),
        (8, ["Send all of a session's tools"]),
        (9, [("cache marker", "member")]),
        (10, ["Give sub-agents their parent's opening"]),
        (11, ["Freeze summary"]),
        (12, ["Keep each session on the model"]),
    ],
)
async def test_the_last_hint_solves_the_lesson_on_a_small_screen(number, steps):
    async with app_at(number).run_test(size=SMALL) as pilot:
        await press(pilot, str(LESSONS[number - 1].outline.answer), "enter")
        for step in steps:
            assert "Goal met!" not in shown(pilot)
            if isinstance(step, str):
                assert step in LESSONS[number - 1].outline.en.hints[-1]
                await choose_edit(pilot, step)
            else:
                await drag(pilot, *step)
        assert "Goal met!" in shown(pilot)
        await press(pilot, "enter")
        assert "tokens lost × requests × (miss price − hit price)" in shown(pilot)


async def test_a_cheat_is_told_why_and_opens_no_debrief():
    async with app_at(1).run_test(size=SMALL) as pilot:
        await press(pilot)
        await choose_edit(pilot, "Freeze time")
        await press(pilot, "enter")
        assert "Does not count: a frozen value goes stale. u undoes it." in shown(pilot)
        assert not pilot.app.solved


async def test_rounding_turns_the_panes_to_midnight():
    async with app_at(2).run_test(size=SMALL) as pilot:
        await press(pilot, "3", "enter")
        await choose_edit(pilot, "Round time to the day")
        assert "[18]" in shown(pilot)
        assert "billed again at 00:00 (need 0) ✓ hit rate" in shown(pilot)


async def test_a_question_alone_leads_to_its_debrief():
    async with app_at(6).run_test(size=SMALL) as pilot:
        await press(pilot, "down", "down", "enter")
        assert "Right." in shown(pilot)
        await press(pilot, "enter")
        await press(pilot, "enter")
        assert "no tokens lost" in shown(pilot)
        assert pilot.app.solved == {LESSONS[5]}


async def test_a_teachers_text_stays_text_and_leaving_quits(tmp_path):
    nasty = "[/b][@click=app.quit]\\u001b[2J"
    text = LESSONS[2].path.read_text(encoding="utf-8")
    for start in ("Tools in loading", "An on-call", "Next to nothing", "Keep all ten", "The API decides"):
        text = text.replace(start, nasty + start)
    (path := tmp_path / "own.toml").write_text(text, encoding="utf-8")
    async with LearnApp(LESSONS, Exercise(read_lesson(path))).run_test(size=(160, 45)) as pilot:
        await press(pilot)
        assert shown(pilot).count("[/b][@click=app.quit]␛[2J") == 3
        await press(pilot, "1", "enter")
        await press(pilot, "h")
        assert shown(pilot).count("[/b][@click=app.quit]␛[2J") == 4
        await pilot.press("q")
        assert pilot.app.return_code == 0


@pytest.mark.parametrize("width", [9, 20, 37, 76])
def test_wrapping_keeps_every_character_and_starts_no_line_with_punctuation(width):
    for text in [lesson.outline.zh.question + lesson.outline.zh.choices[0] for lesson in LESSONS] + ["x" * 90]:
        rows = wrapped(Text(text), width).plain.split("\n")
        assert "".join("".join(rows).split()) == "".join(text.split())
        assert all(cell_len(row) <= width and row[0] not in "，。？" for row in rows)
