"""Time the screen: from an event to the frame that answers it. It runs headless, at 160×45."""

import asyncio
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from textual import events
from textual.geometry import Size

from prefixscope.screens.planner import Simulated
from tests.driving import opened, section_offset, settle


def _frame(pilot) -> None:
    """Draw all that has changed, as the next update would."""
    pilot.app.screen._compositor.render_update()


async def _until(done: Callable[[], bool]) -> None:
    while not done():
        await asyncio.sleep(0.0005)


async def drag(log: Path) -> dict[str, float]:
    """Median seconds for a step to a position that has not been simulated before."""
    rows, figures = [], []
    async with opened(log) as pilot:
        screen = pilot.app.screen
        sections = screen.explorer.sections
        answered: list[Simulated] = []
        show = screen.on_simulated
        type(screen).on_simulated = lambda _, event: (show(event), answered.append(event))
        for name in ("time", "policy") * 3:
            screen.explorer.select(
                next(
                    at for at, p in enumerate(screen.simulation.prompts) if "Current time" in p.opening.blocks[-1].text
                )
            )
            screen.analysis.workbench.forget()
            start = section_offset(pilot, name)
            await pilot.mouse_down(sections, start)
            await settle(pilot)
            for y in range(start[1] + 1, len(sections.rows) + 1):
                cursor, plan, count = sections.cursor, sections._drag.plan, len(answered)
                x, top = sections.region.offset
                began = time.perf_counter()
                sections.on_mouse_move(events.MouseMove(sections, 5, y, 0, 1, 1, False, False, False, x + 5, top + y))
                if sections.cursor != cursor:
                    _frame(pilot)
                    rows.append(time.perf_counter() - began)
                if sections._drag.plan != plan:
                    await _until(lambda count=count: len(answered) > count)
                    _frame(pilot)
                    figures.append(time.perf_counter() - began)
                await settle(pilot)
            await pilot.press("escape")
            await settle(pilot)
        type(screen).on_simulated = show.__func__
    return {
        "the dragged row": statistics.median(rows),
        "new figures": statistics.median(figures),
        "new figures, slowest": max(figures),
    }


async def panes(log: Path) -> dict[str, float]:
    async with opened(log) as pilot:
        explorer = pilot.app.screen.explorer

        def resize(step: int) -> None:
            pilot.app.screen._screen_resized(Size(150 + step, 45))
            explorer.panes.on_resize()

        steps = {
            "next request": lambda step: explorer.select(1 + step % 4),
            "scroll": lambda step: explorer.panes.action_page(1),
            "resize": resize,
        }
        found = {}
        for name, act in steps.items():
            times = []
            if name == "scroll":
                explorer.panes.action_unfold_all()
            for step in range(8):
                await settle(pilot)
                began = time.perf_counter()
                act(step)
                pilot.app.screen._compositor.render_strips()
                times.append(time.perf_counter() - began)
            found[name] = statistics.median(times)
        return found
