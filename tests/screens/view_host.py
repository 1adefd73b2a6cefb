"""An app that holds one view, and a synthetic day with an incident."""

import random

from textual.app import App

from prefixscope.widgets.key_bar import KeyBar
from prefixscope.widgets.paint import DARK_THEME, THEMES
from tests.builders import START, body, clock


class Host(App):
    def __init__(self, view, analysis, simulation=None, theme=DARK_THEME):
        super().__init__()
        self.view, self.analysis, self.simulation = view, analysis, simulation or analysis.as_sent
        self.opened, self.plans = [], []
        for each in THEMES:
            self.register_theme(each)
        self.theme = theme

    def compose(self):
        yield self.view
        yield KeyBar()

    def on_mount(self):
        self.view.show(self.analysis, self.simulation)
        self.view.enter()

    def on_show_request(self, event):
        self.opened.append(event.index)

    def on_change_plan(self, event):
        self.plans.append(event.plan)


async def settled(pilot):
    await pilot.pause()
    while any(not worker.is_finished for worker in pilot.app.workers):
        await pilot.pause(0.02)
    for _ in ("the answer", "the layout", "the footer"):
        await pilot.pause()


def shown(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def incident(sessions=24, services=("support", "search")):
    """Halfway through, a release puts a clock in the first service's system text."""
    rng, log = random.Random(0), []
    for number in range(sessions):
        service = services[number % 3 == 2]
        for turn in range(5):
            broken = service == services[0] and number >= sessions // 2
            line = clock(turn).replace(":07", f":{number % 60:02}") if broken else None
            log.append(
                {
                    "timestamp": START + number * 150 + turn * 30 + rng.randrange(9),
                    "session": f"s{number}",
                    "service": service,
                    "ttft_ms": rng.randrange(300, 400) + broken * (500 + 90 * turn),
                    "request": body(turn, f"s{number}", line),
                }
            )
    return log
