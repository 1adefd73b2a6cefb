import pytest

from prefixscope.logs.reader import read_exchanges
from prefixscope.screens import trends
from prefixscope.screens.trends import TrendsView
from prefixscope.widgets.paint import DARK_THEME, LIGHT_THEME
from tests.builders import analyze, conversation, write_log
from tests.screens.view_host import Host, incident, settled, shown


async def test_enter_and_a_click_open_the_request_behind_a_drop(tmp_path):
    app = Host(TrendsView(), analyze(tmp_path, incident()))
    async with app.run_test(size=(120, 36)) as pilot:
        await settled(pilot)
        assert "▼ volatile_value" in shown(app)
        assert "Why did the bill rise" in shown(app)
        await pilot.press("enter")
        await pilot.click("#drops", offset=(5, 2))
        await pilot.press("w", "left", "enter")
        await pilot.pause()
    assert [app.analysis.verdicts[index].causes for index in app.opened[:2]] == [["volatile_value"]] * 2
    assert app.opened[2] in (60, 61)
    assert len(app.opened) == 4


async def test_groups_show_log_text_as_text(tmp_path):
    app = Host(TrendsView(), analyze(tmp_path, incident(9, ("[/b]\x1b[2J", "search"))))
    async with app.run_test(size=(100, 30)) as pilot:
        await pilot.press("o")
        await settled(pilot)
        assert "[/b]␛[2J · predicted" in shown(app)
        await pilot.press("down")
        assert "search · predicted" in shown(app)
        await pilot.press("o", "o")
        await settled(pilot)
        assert "9 sessions" in shown(app)


async def test_a_plan_shows_its_what_if_and_s_goes_back(tmp_path):
    analysis = analyze(tmp_path, incident())
    app = Host(TrendsView(), analysis, analysis.simulate(["--move", "time:turn"]))
    async with app.run_test(size=(100, 36)) as pilot:
        await settled(pilot)
        assert ("· what-if" in shown(app), "(estimated)" in shown(app), "volatile" in shown(app)) == (True, True, False)
        await pilot.press("s")
        await settled(pilot)
        assert ("· predicted" in shown(app), "volatile" in shown(app)) == (True, True)


async def test_work_is_repeated_only_when_the_log_grows(tmp_path, monkeypatch):
    runs, real = [], trends.trend
    monkeypatch.setattr(trends, "trend", lambda *args, **options: runs.append(1) or real(*args, **options))
    log = conversation(8)
    app = Host(TrendsView(), analyze(tmp_path, log[:4]))
    async with app.run_test() as pilot:
        await settled(pilot)
        app.view.show(app.analysis, app.simulation)
        await settled(pilot)
        assert len(runs) == 1
        assert app.analysis.extend(read_exchanges([str(write_log(tmp_path / "more.jsonl", log[4:]))]))
        app.view.show(app.analysis, app.simulation)
        await settled(pilot)
        assert len(runs) == 2
        assert f"{app.analysis.predicted.hit_rate:.0%} overall" in shown(app)


@pytest.mark.parametrize("size", [(80, 17), (30, 8)])
async def test_one_request_on_a_small_screen(tmp_path, size):
    app = Host(TrendsView(), analyze(tmp_path, conversation(1)))
    async with app.run_test(size=size) as pilot:
        await settled(pilot)
        await pilot.press("right", "m", "w", "enter")
        await pilot.pause()
    assert app.opened == [0]


@pytest.mark.parametrize(("size", "theme"), [((130, 40), DARK_THEME), ((80, 22), LIGHT_THEME)], ids=["wide", "narrow"])
def test_picture(snap_compare, tmp_path, size, theme):
    app = Host(TrendsView(), analyze(tmp_path, incident()), theme=theme)
    assert snap_compare(app, terminal_size=size, run_before=settled)
