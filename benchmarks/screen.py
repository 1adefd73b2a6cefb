"""Time the screen: from an event to the frame that answers it. It runs headless, at 160×45."""

import asyncio
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from textual import events
from textual.geometry import Size

from tests.driving import opened, section_offset, settle


async def _drawn(widget, ready: Callable[[], bool]) -> None:
    """Wait until something holds, and then until the app itself has drawn the widget."""
    while not ready() or widget._repaint_regions:
        await asyncio.sleep(0.0005)


DRAGS = ("with pauses", "without pauses", "unprepared")


async def drag(log: Path, how: str) -> dict[str, float]:
    """Median seconds for a step. The row is held for 0.3 s first; an unprepared step forgets what was worked out."""
    times: dict[str, list[float]] = {"the dragged row": [], "new figures": [], "panes and bars too": []}
    async with opened(log) as pilot:
        screen = pilot.app.screen
        explorer, sections = screen.explorer, screen.explorer.sections
        clocked = (
            at
            for at, prompt in enumerate(screen.simulation.prompts)
            if "Current time" in prompt.opening.blocks[-1].text
        )
        explorer.select(next(clocked))
        for name in ("time", "policy") * 3:
            screen.analysis.workbench.forget()
            start = section_offset(pilot, name)
            await pilot.mouse_down(sections, start)
            await asyncio.sleep(0.3)
            for y in range(start[1] + 1, len(sections.rows) + 1):
                if how != "without pauses":
                    await asyncio.sleep(0.1)
                    await settle(pilot)
                if how == "unprepared":
                    screen.analysis.workbench.forget()
                cursor, plan = sections.cursor, sections._drag.plan
                x, top = sections.region.offset
                began = time.perf_counter()
                sections.on_mouse_move(events.MouseMove(sections, 5, y, 0, 1, 1, False, False, False, x + 5, top + y))
                if sections.cursor != cursor:
                    await _drawn(sections, lambda: True)
                    times["the dragged row"].append(time.perf_counter() - began)
                if (wanted := sections._drag.plan) != plan:
                    await _drawn(screen.query_one("#figures"), lambda wanted=wanted: screen.simulation.plan == wanted)
                    times["new figures"].append(time.perf_counter() - began)
                    await _drawn(explorer.panes, lambda: explorer.simulation is screen.simulation)
                    times["panes and bars too"].append(time.perf_counter() - began)
            await pilot.press("escape")
            await settle(pilot)
    slowest = {"new figures, slowest": max(times["new figures"])}
    return {name: statistics.median(found) for name, found in times.items()} | slowest


async def panes(log: Path) -> dict[str, float]:
    async with opened(log) as pilot:
        explorer = pilot.app.screen.explorer

        steps = {
            "next request": lambda step: explorer.select(1 + step % 4),
            "scroll": lambda step: explorer.panes.action_page(1),
            "resize": lambda step: pilot.app.screen._screen_resized(Size(150 + step, 45)),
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
                if name != "resize":  # which draws its own frame
                    pilot.app.screen._compositor.render_strips()
                times.append(time.perf_counter() - began)
            found[name] = statistics.median(times)
        return found
