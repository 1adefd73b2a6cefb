"""Lines of figures and words around the panes."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual import events
from textual.widget import Widget

from prefixscope.analysis import Analysis
from prefixscope.caches.call import Call
from prefixscope.diagnosis.advice import sentence
from prefixscope.diagnosis.side_by_side import State
from prefixscope.diagnosis.verdict import Verdict
from prefixscope.prompts.inert import inert_line
from prefixscope.reports import text as report
from prefixscope.reports.states import GLYPHS, STATE_NAMES
from prefixscope.reports.volume import projection
from prefixscope.whatif.search import Step
from prefixscope.whatif.simulation import Simulation
from prefixscope.widgets.paint import Paint, paint_of
from prefixscope.widgets.rows import fitted
from prefixscope.words import moment, percent


class Drawn(Widget):
    """Shows what a function makes of the theme's paint and the widget's width. Text is never read as markup."""

    _draw: Callable[[Paint, int], Text] | None = None

    def draw(self, draw: Callable[[Paint, int], Text]) -> None:
        self._draw = draw
        self.refresh(layout=self.styles.height is not None and self.styles.height.is_auto)

    def render(self) -> Text:
        return self._draw(paint_of(self), self.size.width or self.app.size.width) if self._draw else Text()


class Clickable(Drawn):
    """Runs an action of the screen when clicked."""

    def __init__(self, action: str, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._action = action

    async def on_click(self, event: events.Click) -> None:
        await self.screen.run_action(self._action)


def figures(analysis: Analysis, simulation: Simulation, daily: int, paint: Paint, width: int) -> Text:
    """Hit rate, cost and the projection. A plan's figures follow an arrow."""
    before, after, planned = analysis.predicted, simulation.totals, bool(simulation.plan)
    gain = simulation.gain
    outcome = (
        paint.warning if simulation.impossible else paint.good if gain > 0 else paint.bad if gain < 0 else paint.strong
    )

    def pair(name: str, old: str, new: str) -> Text:
        line = Text.assemble((f"{name} ", paint.muted), (old, paint.plain if planned else paint.strong))
        return Text.assemble(line, (" → ", paint.muted), (new, outcome)) if planned else line

    hosted, roomy = not analysis.self_hosted, width >= 110
    costs = (report.expense(analysis, totals, short=not roomy) for totals in (before, after))
    parts = [
        pair("Hit rate" if roomy or not planned else "Hit", percent(before.hit_rate), percent(after.hit_rate)),
        pair("Cost" if hosted else "Computed", *costs),
    ]
    volume = f"At {daily:,} requests a day (v): " if roomy else f"{daily:,}/day: "
    monthly = projection(analysis, simulation, daily) + (" a month" if roomy else "/month")
    parts.append(Text.assemble((volume, paint.muted), (monthly, outcome if planned else paint.strong)))
    if simulation.impossible:
        parts.insert(2, Text("not possible on this API" if roomy else "not possible", paint.warning))
    elif (reported := analysis.reported).requests:
        cost = report.expense(analysis, reported, short=True)
        some = f"{reported.requests:,} of {before.requests:,} " * (reported.requests < before.requests)
        parts.append(Text(f"(predicted; {some}reported {percent(reported.hit_rate)}, {cost})", paint.muted))
    line = Text("    " if roomy else "  ").join(parts)
    line.truncate(width, overflow="ellipsis")
    return line


def pane_titles(analysis: Analysis, verdict: Verdict, how: str, paint: Paint, width: int) -> Text:
    def title(call: Call | None, note: str) -> Text:
        if call is None:
            return Text(fitted("  nothing earlier to compare with", width), paint.muted)
        request = call.request
        facts = [moment(request.time, "%H:%M:%S")] if request.timed else []
        facts += [note] if note else []
        if verdict.compared and verdict.compared.route.server != verdict.call.route.server:
            facts.append(inert_line(call.prompt.setup.model))
        facts.append(analysis.session_of(request.index))
        number = f"  #{request.number}  "
        return Text.assemble((number, paint.strong), (fitted(" · ".join(facts), width - len(number)), paint.muted))

    return Text.assemble(title(verdict.compared, how), ("│", paint.faint), title(verdict.call, ""))


def legend(verdict: Verdict, about: str, planned: bool, paint: Paint, width: int) -> Text:
    legend = Text("   " if width >= 100 else "  ").join(
        Text.assemble(
            (GLYPHS[state], paint.states[state]),
            (f" {STATE_NAMES[state]} ", paint.muted),
            (f"{verdict.states[state]:,}", paint.states[state] if verdict.states[state] else paint.muted),
        )
        for state in State
    )
    source = "what-if" if planned else "reported" if verdict.reported else "predicted"
    if verdict.reported:
        source = f"reported; predicted read {verdict.call.read:,}"
    total = f"#{verdict.call.request.number}: {about}{verdict.call.total:,} tokens"
    fits = (text for text in (f"{total} · {source}", total, "") if len(text) < width - legend.cell_len)
    legend.append(next(fits, "").rjust(width - legend.cell_len), paint.muted)
    legend.truncate(width)
    return legend


def story(verdict: Verdict, notes: Sequence[str], paint: Paint, room: int) -> Text:
    """A note about the plan comes first, since it qualifies the figures. `room` is in characters."""
    told = sentence(verdict, "Drag")
    if len(told) + sum(map(len, notes[:1])) > room * 0.9:
        told = sentence(verdict, "Drag", short=True)
    text = Text.assemble(*((f"{inert_line(note)} ", paint.warning) for note in notes[:1]), (told, paint.plain))
    text.highlight_regex(r"Token ~?[\d,]+:", paint.pointer)
    text.highlight_regex(r"~?[\d,]+ tokens were (paid for|computed) again\.", paint.bad)
    text.highlight_regex(r'Drag "[^"]+" below the history\.', paint.accent)
    text.highlight_regex(r"^Healthy:", paint.good)
    return text


def plan_steps(simulation: Simulation, steps: Sequence[Step], paint: Paint, width: int) -> Text:
    lines = []
    for number, edit in enumerate(simulation.plan):
        step = steps[number] if number < len(steps) and steps[number].edit == edit else None
        figure = report.signed_saving(step.own_saving, step.own_tokens) if step else "…"
        style = paint.muted if step is None or not step.gain else paint.good if step.gain > 0 else paint.bad
        name = inert_line(" ".join(edit.arguments).removeprefix("--")) + "*" * (not edit.keeps_information)
        lines.append(Text.assemble((fitted(name, width - len(figure) - 1), paint.plain), " ", (figure, style)))
    if simulation.is_lossy:
        lines.append(Text(fitted("* changes what the model sees", width), paint.muted))
    return Text("\n").join(lines or [Text(fitted("b finds the best", width), paint.muted)])
