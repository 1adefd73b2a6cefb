import json
import random
import threading

import pytest
from rich.cells import cell_len

import prefixscope
from prefixscope.app import ExplorerApp
from prefixscope.following import Follower
from prefixscope.samples import sample_path
from prefixscope.screens.main import MainScreen
from prefixscope.whatif.plan import arguments_of, load_plan, parse_edits
from prefixscope.widgets.rows import RowList
from prefixscope.words import money, percent
from tests.builders import MARK, body, clock, clocked, conversation, history, prose, records, troubled, write_log
from tests.driving import DEMO, drag, lines, opened, press, section_offset, settle, shown


def plan(pilot):
    return " ".join(arguments_of(pilot.app.screen.simulation.plan))


def hit_rate(pilot):
    return pilot.app.screen.simulation.totals.hit_rate


async def test_the_demo_opens_on_the_clock_and_says_what_to_do():
    async with opened() as pilot:
        screen = shown(pilot)
        assert "14:34:[15] UTC" in screen and "14:34:[44] UTC" in screen and screen.count("◀") == 2
        assert "the clock changed" in screen and 'Drag "time" below the history.' in screen


async def test_figures_change_during_a_drag_and_equal_the_librarys():
    async with opened() as pilot:
        assert hit_rate(pilot) < 0.3
        await drag(pilot, "time", "style", release=False)
        at_system_end = hit_rate(pilot)
        assert plan(pilot) == "--move time:system-end" and "marker now stands in front" in shown(pilot)
        await pilot.hover(pilot.app.screen.explorer.sections, (5, 30))
        await settle(pilot)
        assert 0.3 < at_system_end < 0.7 and hit_rate(pilot) > 0.85
        assert pilot.app.screen.planner.plan == () and "Healthy" in shown(pilot)
        await pilot.mouse_up(pilot.app.screen.explorer.requests, (2, 30))
        await settle(pilot)
        totals = prefixscope.analyze(DEMO).simulate(["--move", "time:turn"]).totals
        assert arguments_of(pilot.app.screen.planner.plan) == ["--move", "time:turn"]
        assert f"→ {percent(totals.hit_rate)}" in lines(pilot)[1] and f"→ {money(totals.cost)}" in lines(pilot)[1]


async def test_keys_move_cancel_undo_redo_and_reset():
    async with opened(size=(80, 24)) as pilot:
        await press(pilot, "space", "down", "down")
        assert plan(pilot) == "--move time:before=escalation"
        await press(pilot, "escape")
        assert plan(pilot) == ""
        await press(pilot, "space", "end", "space")
        assert plan(pilot) == "--move time:turn"
        await press(pilot, "shift+up")
        assert plan(pilot) == "--move time:system-end"
        for key, expected in (
            ("u", "--move time:turn"),
            ("U", "--move time:system-end"),
            ("r", ""),
            ("u", "--move time:system-end"),
        ):
            await press(pilot, key)
            assert plan(pilot) == expected


async def test_dragging_a_section_home_empties_the_plan():
    async with opened() as pilot:
        await drag(pilot, "time", "history", 1)
        await drag(pilot, "time", "policy")
        assert plan(pilot) == ""


async def test_the_tools_can_be_dragged_but_are_marked_impossible_and_open_into_single_tools():
    async with opened() as pilot:
        await drag(pilot, "tools", "style")
        assert "not possible on this API" in lines(pilot)[1]
        await press(pilot, "r", "home", "enter", "down", "shift+down")
        assert plan(pilot).startswith("--tool-order") and plan(pilot).endswith("<unlisted-tools>")


async def test_markers_are_dragged_and_toggled_and_sections_split():
    async with opened() as pilot:
        await press(pilot, "home", "down", "shift+down")
        assert plan(pilot) == "--unmark tools --mark before=time"
        await press(pilot, "r", "end", "m")
        assert plan(pilot) == "--unmark turn"
        await press(pilot, "r", "home", "down", "down", "down", "down", "s", "down", "enter")
        assert plan(pilot) == "--split policy:4" and "policy.4" in shown(pilot)


async def test_the_edit_menu_prices_each_edit_and_refuses_a_bad_one():
    async with opened() as pilot:
        await press(pilot, "e")
        assert "Round time to the day *" in shown(pilot) and "-$0.53" in shown(pilot)
        await press(pilot, "end", "up", "enter", *"freeze nope", "enter")
        assert "no section is named 'nope'" in shown(pilot)
        await press(pilot, *["backspace"] * 4, *"time", "enter")
        assert plan(pilot) == "--freeze time"


async def test_best_plan_volume_copy_and_save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with opened() as pilot:
        await press(pilot, "b", "v", *"2m", "enter", "c", "ctrl+s", "enter")
        saving = pilot.app.screen.simulation.saving / 54 * 2_000_000 * 30
        assert f"2,000,000 requests a day (v): saves {money(saving)} a month" in lines(pilot)[1]
        assert pilot.app.clipboard.endswith("demo.jsonl --move time:turn")
        assert load_plan(tmp_path / "plan.toml") == pilot.app.screen.planner.plan


async def test_breaks_filters_pins_and_findings_move_the_selection(tmp_path):
    log = conversation(6)
    log[2]["request"]["tools"].reverse()
    log[5]["timestamp"] += 900
    log += records([body(0, "b")], session="b")
    async with opened(write_log(tmp_path / "log.jsonl", log)) as pilot:
        explorer = pilot.app.screen.explorer
        visited = []
        for key in "nnnN":
            await press(pilot, key)
            visited.append(explorer.index + 1)
        assert visited == [4, 5, 7, 5]
        await press(pilot, "f", "end", "enter")
        assert (explorer.requests.count, explorer.index) == (1, 1)
        await press(pilot, "P", "2", "enter")
        assert explorer.index == pilot.app.screen.analysis.costliest and "pinned" in shown(pilot)


async def test_search_opens_folds_and_folds_open():
    async with opened() as pilot:
        assert "# Escalation" not in shown(pilot)
        await press(pilot, "slash", *"# escal")
        assert "# Escalation" in shown(pilot) and "1 of 1" in shown(pilot)
        await press(pilot, "escape", "home", "enter")
        assert "▸ tools" not in shown(pilot)


async def test_a_narrow_screen_switches_its_side_panel():
    async with opened(size=(80, 24)) as pilot:
        assert "Sections" in shown(pilot) and "Requests" not in shown(pilot)
        await press(pilot, "tab")
        assert "Requests" in shown(pilot) and "▸21" in shown(pilot) and "Sections" not in shown(pilot)


async def test_whitespace_is_drawn_where_it_is_the_difference(tmp_path):
    log = conversation(2)
    log[1]["request"]["messages"][0]["content"][0]["text"] += " "
    async with opened(write_log(tmp_path / "log.jsonl", log)) as pilot:
        assert "[·]" in shown(pilot) and "[]" in shown(pilot)


async def test_log_text_is_inert_and_credentials_are_hidden(tmp_path):
    nasty = "\x1b[31m\x9b[/INST] [bold]<|endoftext|> \ud83d \u202e sk-ant-api03-A1b2C3d4E5f6G7h8J9k0 👨‍👩‍👧 ❤️ 中文"
    log = [
        {"session": nasty, "request": body(at, line=f"{clock(at)}\n# {nasty}\n{nasty}", model=f"claude {nasty}")}
        for at in range(3)
    ]
    log[2]["request"]["tools"][0]["name"] = nasty
    async with opened(write_log(tmp_path / "[bold]log.jsonl", log), size=(220, 60)) as pilot:
        seen = shown(pilot)
        for keys in (["n"], ["n"], ["home", "enter"], ["f"], ["escape", "e"], ["escape", "2"], ["3"], ["4"]):
            await press(pilot, *keys)
            seen += shown(pilot)
            assert {cell_len(line) for line in lines(pilot)} == {220}
        assert all(text in seen for text in ("␛[31m", "[/INST]", "[bold]", "<|endoftext|>", "中文"))
        assert not any(text in seen for text in ("\x1b", "\x9b", "\ud83d", "\u202e", "A1b2C3"))


async def test_chinese_stays_in_its_columns():
    async with opened(sample_path("chinese"), size=(121, 40)) as pilot:
        await press(pilot, "tab", "tab", "z")
        assert len({cell_len(line[: line.rindex("││")]) for line in lines(pilot)[4:30]}) == 1


async def test_a_log_without_prompts_gives_the_command_that_records_them(tmp_path):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 9_000}
    log = [
        {"timestamp": 1_790_000_000 + 900 * at, "response": {"model": "claude-sonnet-4-5", "usage": usage}}
        for at in range(4)
    ]
    async with opened(write_log(tmp_path / "log.jsonl", log)) as pilot:
        assert "prefixscope record --upstream https://api.anthropic.com" in shown(pilot) and "+15 min" in shown(pilot)
        await press(pilot, "e", "enter")
        assert plan(pilot) == "--lifetime 1h" and "saves" in lines(pilot)[1]


async def test_the_real_session_opens_on_the_compaction_call_with_few_sections(shared_data):
    async with opened(shared_data / "formats" / "claude-trace") as pilot:
        explorer = pilot.app.screen.explorer
        assert "[Task]" in shown(pilot) and "[Read]" in shown(pilot) and "47 side calls" in shown(pilot)
        assert explorer.requests.count == 18 and sum(bool(row.names) for row in explorer.sections.rows) <= 10


async def test_loading_shows_progress_and_can_be_cancelled(monkeypatch):
    stopped = threading.Event()

    def endless(paths, progress, **options):
        try:
            while not stopped.wait(0.01):
                progress(30_000_000, 120_000_000)
        finally:
            stopped.set()

    monkeypatch.setattr("prefixscope.app.analyze", endless)
    app = ExplorerApp(["big.jsonl"])
    async with app.run_test() as pilot:
        while "30 of 120 MB" not in shown(pilot):
            await pilot.pause(0.05)
        await pilot.press("escape")
    assert stopped.wait(10) and app.return_value is None


async def test_the_start_screen_opens_a_sample_and_survives_a_bad_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    async with opened(None) as pilot:
        await press(pilot, "shift+tab", *"nope", "enter")
        assert "nope" in str([note.message for note in pilot.app._notifications])
        await press(pilot, "tab", "enter")
        assert isinstance(pilot.app.screen, MainScreen)


async def test_following_keeps_the_place_and_the_plan(tmp_path):
    log = clocked(8)
    path = write_log(tmp_path / "log.jsonl", log[:5])
    async with opened(path, follower=Follower([str(path)])) as pilot:
        await press(pilot, "b", "left_square_bracket")
        screen, index = pilot.app.screen, pilot.app.screen.explorer.index
        with path.open("a") as file:
            file.writelines(json.dumps(record) + "\n" for record in log[5:])
        while len(screen.simulation.calls) < 8:
            await pilot.pause(0.05)
        await settle(pilot)
        assert (screen.explorer.index, screen.explorer.requests.count) == (index, 8)
        assert screen.simulation.totals == prefixscope.analyze(path).simulate(screen.planner.plan).totals


async def test_a_crash_report_holds_no_prompt_text(capsys):
    secret = "the-" + "prompt"
    with pytest.raises(KeyError):
        async with opened() as pilot:
            pilot.app.call_later(lambda: {}[secret])
            await pilot.pause()
    report = "".join(capsys.readouterr())
    assert "crashed with KeyError" in report and secret not in report


KEYS = [
    *(
        "up",
        "down",
        "down",
        "space",
        "enter",
        "escape",
        "escape",
        "tab",
        "shift+up",
        "shift+down",
        "home",
        "end",
        "pagedown",
    ),
    *"nN[]pPfsmzebuUrvd12?/.",
]


async def assert_nothing_is_stale(pilot):
    """The lists redraw only the rows that they take to have changed."""
    await settle(pilot)
    lists = list(pilot.app.screen.query(RowList))
    drawn = [[list(strip) for strip in each.render_lines(each.outer_size.region)] for each in lists]
    for each in lists:
        each.refresh()
    assert drawn == [[list(strip) for strip in each.render_lines(each.outer_size.region)] for each in lists]


async def test_a_row_under_the_mouse_has_its_figures_ready_before_it_is_pressed():
    async with opened() as pilot:
        screen = pilot.app.screen
        await pilot.hover(screen.explorer.sections, section_offset(pilot, "time"))
        await pilot.pause(0.2)
        await settle(pilot)
        assert screen.analysis.workbench.remembered(parse_edits("--move time:turn"))
        assert "→" not in lines(pilot)[1]


async def test_the_key_bar_follows_a_drag_and_can_be_clicked():
    async with opened() as pilot:
        await pilot.click(offset=(lines(pilot)[-1].index("Pick up"), 44))
        await settle(pilot)
        assert "space Drop  esc Cancel" in lines(pilot)[-1]
        await assert_nothing_is_stale(pilot)


@pytest.mark.parametrize("seed", range(3))
async def test_random_keys_drags_and_resizes_leave_true_figures(tmp_path, seed):
    rng = random.Random(seed)
    path = write_log(tmp_path / "log.jsonl", troubled(seed))
    async with opened(path, size=(120, 30)) as pilot:
        screen = pilot.app.screen
        for step in range(60):
            if step % 6 == 5:
                await assert_nothing_is_stale(pilot)
            width, height = pilot.app.size
            spots = [(width - rng.randrange(3, 20), rng.randrange(2, min(18, height))) for _ in range(2)]
            if (chance := rng.random()) < 0.7:
                await pilot.press(rng.choice(KEYS))
            elif chance < 0.95:
                await pilot.mouse_down(offset=spots[0])
                await pilot.hover(offset=spots[1])
                await pilot.mouse_up(offset=spots[1])
            else:
                await pilot.resize_terminal(rng.randrange(40, 200), rng.randrange(12, 50))
        await press(pilot, "escape", "escape", "escape")
        assert screen.simulation.totals == prefixscope.analyze(path).simulate(screen.planner.plan).totals


async def test_two_huge_prompts_open_at_a_difference_deep_inside_one_line(tmp_path):
    line = prose(60_000).replace("\n", " ")
    texts = [f"{line} ALPHA {line}", f"{line} OMEGA {line}"]
    log = records(
        [body(0, messages=history(at), system=[{"type": "text", "text": text} | MARK]) for at, text in enumerate(texts)]
    )
    async with opened(write_log(tmp_path / "log.jsonl", log)) as pilot:
        assert "[ AL]PHA" in shown(pilot) and "[ O]ME" in shown(pilot)
