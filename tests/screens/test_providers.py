from threading import Event

import pytest

from prefixscope.logs.reader import read_exchanges
from prefixscope.reports.providers import as_sent, at_best
from prefixscope.screens import providers
from prefixscope.screens.providers import ProvidersView
from prefixscope.widgets.paint import DARK_THEME, LIGHT_THEME
from tests.builders import analyze, body, clock, clocked, conversation, records, write_log
from tests.screens.view_host import Host, settled, shown


async def test_only_the_logs_own_plan_can_be_applied(tmp_path):
    app = Host(ProvidersView(), analyze(tmp_path, clocked(3)))
    async with app.run_test() as pilot:
        await settled(pilot)
        await pilot.press("enter", "down", "down", "down", "enter")
        assert "upper bound" in shown(app)
    assert app.plans == [app.analysis.best_plan()]


async def test_work_is_repeated_only_when_the_log_grows(tmp_path, monkeypatch):
    runs = []
    monkeypatch.setattr(providers, "_STAGES", (as_sent, lambda *args: runs.append(1) or at_best(*args)))
    log = conversation(4, model="[/b]claude")
    app = Host(ProvidersView(), analyze(tmp_path, log[:2]))
    async with app.run_test() as pilot:
        await settled(pilot)
        app.view.show(app.analysis, app.simulation)
        await settled(pilot)
        assert len(runs) == 8
        assert app.analysis.extend(read_exchanges([str(write_log(tmp_path / "more.jsonl", log[2:]))]))
        app.view.show(app.analysis, app.simulation)
        await settled(pilot)
        assert len(runs) == 16
        assert f"As sent: {app.analysis.predicted.hit_rate:.0%} read" in shown(app)
        assert "[/b]claude" in shown(app)


async def test_rows_fill_as_they_come_and_the_search_stops_out_of_sight(tmp_path, monkeypatch):
    started, stopped = Event(), Event()

    def endless(analysis, provider, progress):
        started.set()
        try:
            while not stopped.wait(0.01):
                progress()
        finally:
            stopped.set()

    monkeypatch.setattr(providers, "_STAGES", (as_sent, endless))
    app = Host(ProvidersView(), analyze(tmp_path, clocked(2)))
    async with app.run_test() as pilot:
        while not started.is_set():
            await pilot.pause(0.02)
        await pilot.pause()
        assert ("k tok" in shown(app), "working…" in shown(app)) == (True, True)
        app.view.display = False
        await pilot.pause()
        assert stopped.wait(5)

        monkeypatch.setattr(providers, "_STAGES", (None, at_best))
        app.view.display = True
        app.view.show(app.analysis, app.simulation)
        await settled(pilot)
        assert "…" not in shown(app)


@pytest.mark.parametrize(("size", "theme"), [((160, 36), DARK_THEME), ((80, 22), LIGHT_THEME)], ids=["wide", "narrow"])
def test_picture(snap_compare, tmp_path, size, theme):
    log = records([body(turn, line=clock(turn // 2)) for turn in range(6)], gap=400)
    app = Host(ProvidersView(), analyze(tmp_path, log), theme=theme)
    assert snap_compare(app, terminal_size=size, run_before=settled)
