"""Drive the app as a user would."""

from contextlib import asynccontextmanager

from prefixscope.app import ExplorerApp
from prefixscope.samples import sample_path
from prefixscope.screens.loading import LoadingScreen
from prefixscope.screens.main import MainScreen

DEMO = sample_path("demo")


async def settle(pilot):
    """Wait until the log has loaded and the figures belong to the present plan."""
    for _ in range(3_000):
        await pilot.pause()
        screens = pilot.app.screen_stack
        busy = any(isinstance(s, LoadingScreen) or (isinstance(s, MainScreen) and s.planner.busy) for s in screens)
        if not busy and all(worker.is_finished or not worker._thread_worker for worker in pilot.app.workers):
            return await pilot.pause()
        await pilot.pause(0.01)
    raise AssertionError("the app never settled")


@asynccontextmanager
async def opened(path=DEMO, size=(160, 45), **options):
    async with ExplorerApp([str(path)] if path else [], **options).run_test(size=size, notifications=True) as pilot:
        await settle(pilot)
        yield pilot


async def press(pilot, *keys):
    for key in keys:
        await pilot.press(key)
        await settle(pilot)


def lines(pilot):
    return [strip.text for strip in pilot.app.screen._compositor.render_strips()]


def shown(pilot):
    return "\n".join(lines(pilot))


def section_offset(pilot, name):
    """Where a row of the section list is, relative to the list."""
    rows = pilot.app.screen.explorer.sections.rows
    return 5, 1 + next(at for at, row in enumerate(rows) if row.names[:1] == (name,))


async def drag(pilot, name, over, rows_below=0, release=True):
    sections = pilot.app.screen.explorer.sections
    x, y = section_offset(pilot, over)
    await pilot.mouse_down(sections, section_offset(pilot, name))
    await pilot.hover(sections, (x, y + rows_below))
    if release:
        await pilot.mouse_up(sections, (x, y + rows_below))
    await settle(pilot)
