import pytest

from prefixscope.app import ExplorerApp
from prefixscope.samples import sample_path
from tests.driving import drag, press, settle


def compare(snap_compare, sample, size, steps):
    async def run(pilot):
        await settle(pilot)
        await steps(pilot)

    return snap_compare(ExplorerApp([str(sample_path(sample))]), terminal_size=size, run_before=run)


@pytest.mark.parametrize(
    ("sample", "size", "keys"),
    [("demo", (160, 45), ""), ("chinese", (80, 24), ""), ("shuffled-tools", (130, 36), "d"), ("demo", (100, 30), "2")],
    ids=["wide", "narrow-chinese", "light", "findings"],
)
def test_screen(snap_compare, sample, size, keys):
    assert compare(snap_compare, sample, size, lambda pilot: press(pilot, *keys))


def test_mid_drag(snap_compare):
    assert compare(snap_compare, "demo", (140, 36), lambda pilot: drag(pilot, "time", "history", 1, release=False))


def test_no_color(snap_compare, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert compare(snap_compare, "demo", (120, 30), press)
