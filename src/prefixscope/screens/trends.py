"""Hit rate, cost and time to first token over time; the drops; and why the bill changed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message

from prefixscope.analysis import Analysis
from prefixscope.reports.cost_step import FACTORS, CostStep
from prefixscope.reports.text import expense
from prefixscope.reports.trend_words import step_amount, step_facts, step_levels, step_question
from prefixscope.reports.trends import ALERT, Grouping, Series, Source, Trend, largest_step, source_of, trend
from prefixscope.screens.background import Abandoned, keep_going
from prefixscope.screens.view import ShowRequest, View
from prefixscope.whatif.simulation import Simulation
from prefixscope.widgets.charts import Charts, meter
from prefixscope.widgets.labels import Drawn
from prefixscope.widgets.paint import Paint, paint_of
from prefixscope.widgets.rows import RowList, fitted
from prefixscope.words import counted, percent

_GROUPINGS: tuple[Grouping | None, ...] = (None, "service", "model", "session")
_ANSWER_ROWS = 1 + len(FACTORS)


class _Question(NamedTuple):
    analysis: Analysis
    simulation: Simulation
    source: Source
    by: Grouping | None
    buckets: int

    @property
    def requests(self) -> int:
        """So far: a plan's simulation follows a growing log a moment later."""
        return min(len(self.analysis.verdicts), len(self.simulation.calls))


@dataclass
class _Answered(Message):
    question: _Question
    requests: int
    trend: Trend
    step: CostStep | None


class _List(RowList):
    """Rows that a function draws. `clicked` follows a click's move of the cursor."""

    def __init__(
        self, id: str, row: Callable[[int, int, Paint], Text], moved: Callable[[], None], clicked: Callable[[], None]
    ) -> None:
        super().__init__(id=id)
        self._row, self._moved, self._clicked = row, moved, clicked

    def draw(self, row: int, width: int) -> Text:
        paint = paint_of(self)
        return Text.assemble(("▸" if row == self.cursor else " ", paint.accent), self._row(row, width - 2, paint))

    def moved(self) -> None:
        self._moved()

    def on_click(self, event: events.Click) -> None:
        if event.get_content_offset(self) is not None and (row := self.row_at(event.screen_y)) < self.count:
            self.put_cursor(row)
            self._moved()
            self._clicked()


class TrendsView(View):
    DEFAULT_CSS = """
    TrendsView {
        layout: vertical;
        #over-time { height: 1fr; }
        #series { width: 25%; min-width: 22; max-width: 48; height: 1fr; display: none; }
        Charts, #step, #steady {
            width: 1fr; height: 1fr;
            border: round $border-blurred; border-title-color: $foreground; border-subtitle-color: $text-muted;
        }
        Charts:focus { border: round $primary; border-title-color: $primary; border-title-style: bold; }
        #answers { height: 3; }
        #drops { width: 1fr; height: 1fr; }
        #step, #steady { padding: 0 1; }
        #step.-found { min-width: 42; }
        #steady { display: none; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open"),
        Binding("left,h", "move(-1)", show=False),
        Binding("right,l", "move(1)", show=False),
        Binding("o", "group", "Group"),
        Binding("s", "source", "Source"),
        Binding("m", "rotate", "More"),
        Binding("w", "open_step", show=False),
    ]

    _shown: tuple[Analysis, Simulation] | None = None
    _source: Source = "predicted"
    _by: Grouping | None = None
    _asked: _Question | None = None
    _answer: _Answered | None = None
    _working = False

    def compose(self) -> ComposeResult:
        self._series = _List("series", self._series_row, self._plot, lambda: None)
        self._charts = Charts()
        self._drops = _List("drops", self._drop_row, self._point_at_drop, self.action_open)
        yield Horizontal(self._series, self._charts, id="over-time")
        yield Horizontal(self._drops, Drawn(id="steady"), Drawn(id="step"), id="answers")

    def enter(self) -> None:
        self._charts.focus()

    def show(self, analysis: Analysis, simulation: Simulation) -> None:
        before, self._shown = self._shown, (analysis, simulation)
        if before is None or before[1].plan != simulation.plan or self._source not in self._sources:
            self._source = self._sources[0]
        for child in self.query("*"):
            child.refresh()
        self._ask()

    def on_resize(self) -> None:
        self._ask()

    @property
    def _sources(self) -> list[Source]:
        assert self._shown is not None
        analysis, simulation = self._shown
        as_sent: list[Source] = [source_of(analysis), "predicted"]
        return list(dict.fromkeys(["what-if", *reversed(as_sent)] if simulation.plan else as_sent))

    def _ask(self) -> None:
        """A growing log is caught up with after each answer, so that it cannot keep the view from ever filling."""
        if self._shown is None or not self.size.width:
            return
        analysis, simulation = self._shown
        simulation = simulation if self._source == "what-if" else analysis.as_sent
        buckets = max(12, min(96, (self.size.width - 12) * (3 if self._by else 4) // 5))
        question, answer = _Question(analysis, simulation, self._source, self._by, buckets), self._answer
        grown = answer is not None and answer.question == question and answer.requests < question.requests
        if question != self._asked or (grown and not self._working):
            self._asked, self._working = question, True
            self._work_out(question, answer)

    @work(thread=True, exclusive=True, group="trends")
    def _work_out(self, question: _Question, earlier: _Answered | None) -> None:
        analysis, simulation, source, by, buckets = question
        requests = question.requests
        with suppress(Abandoned):
            found = trend(analysis, simulation, by, buckets, predicted=source == "predicted", progress=keep_going)
            known = earlier is not None and (earlier.question.analysis, earlier.requests) == (analysis, requests)
            step = earlier.step if earlier and known else largest_step(analysis)
            self.post_message(_Answered(question, requests, found, step))

    @on(_Answered)
    def _take(self, answer: _Answered) -> None:
        answer.stop()
        if answer.question != self._asked:
            return
        earlier, plotted = self._answer, self._charts.series
        name = plotted.name if plotted else None
        self._answer, self._working = answer, False
        series, by, analysis, step = answer.trend.series, answer.question.by, answer.question.analysis, answer.step
        if by is None and self._series.has_focus:
            self._charts.focus()
        self._series.display = by is not None
        self._series.border_title = counted(len(series), by or "group")
        self._series.set_count(len(series))
        self._series.put_cursor(next((row for row, one in enumerate(series) if one.name == name), 0))
        if by and (earlier is None or earlier.question.by != by):
            self._series.focus()
        self._plot(keep_place=plotted is not None and _same_place(plotted, self._chosen))
        most_drops = max(len(one.drops) for one in series)
        self.query_one("#answers").styles.height = 2 + (_ANSWER_ROWS if step else min(_ANSWER_ROWS, max(1, most_drops)))
        panel = self.query_one("#step", Drawn)
        panel.set_class(step is not None, "-found")
        panel.border_title = Text(step_question(analysis, step) if step else "Why did the bill change?")
        panel.border_subtitle = (
            f"all traffic, {'reported' if step.reported else 'predicted'} · w opens it" if step else ""
        )
        panel.draw(lambda paint, width: _step(step, paint, width))
        self.refresh_bindings()
        self._ask()

    @property
    def _chosen(self) -> Series:
        assert self._answer is not None
        return self._answer.trend.series[self._series.cursor]

    def _plot(self, keep_place: bool = False) -> None:
        assert self._answer is not None
        found, series, charts = self._answer.trend, self._chosen, self._charts
        left_out = f" · {found.left_out:,} without usage left out" * bool(found.left_out)
        charts.border_title = Text(f"{series.name[:60]} · {found.source}{left_out}")
        charts.plot(found, series, charts.cursor if keep_place else series.axis.count)
        if self._drops.has_focus and not series.drops:
            charts.focus()
        steady = self.query_one("#steady", Drawn)
        self._drops.display, steady.display = bool(series.drops), not series.drops
        self._drops.border_title = f"{counted(len(series.drops), 'drop')} under {percent(ALERT)}"
        self._drops.set_count(len(series.drops))
        steady.border_title = "No drops"
        steady.draw(lambda paint, _: Text(f"Never under {percent(ALERT)}.", paint.good))
        if series.drops and not keep_place:
            self._drops.put_cursor(series.drops.index(series.worst_drop))
            self._point_at_drop()

    def _point_at_drop(self) -> None:
        self._charts.point_at(self._chosen.drops[self._drops.cursor].first)

    def _series_row(self, row: int, width: int, paint: Paint) -> Text:
        assert self._answer is not None
        series = self._answer.trend.series[row]
        rate = series.totals.hit_rate
        cost = f"{expense(self._answer.question.analysis, series.totals, short=True):>11}" * (width >= 28)
        return Text.assemble(
            (fitted(series.name, width - len(cost) - 6), paint.plain),
            (f"{percent(rate):>6}", paint.good if rate >= ALERT else paint.bad),
            (cost, paint.muted),
        )

    def _drop_row(self, row: int, width: int, paint: Paint) -> Text:
        drop, axis = self._chosen.drops[row], self._chosen.axis
        line = Text.assemble(
            (axis.label(drop.first).ljust(len(axis.label(axis.count))), paint.muted),
            (f"{percent(drop.totals.hit_rate):>5} ", paint.muted if drop.expected else paint.bad),
        )
        extent = f"{counted(drop.totals.requests, 'request'):>16}" * (width - line.cell_len >= 42)
        cause = fitted(drop.cause, width - line.cell_len - len(extent))
        return Text.assemble(line, (cause, paint.muted if drop.expected else paint.plain), (extent, paint.muted))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "source":
            return self._shown is not None and len(self._sources) > 1
        return self._charts.hides_some if action == "rotate" else True

    def action_open(self) -> None:
        if self._drops.has_focus:
            self.post_message(ShowRequest(self._chosen.drops[self._drops.cursor].index))
        else:
            self._charts.open()

    def on_charts_opened(self, event: Charts.Opened) -> None:
        self.post_message(ShowRequest(event.index))

    def action_open_step(self) -> None:
        if self._answer and self._answer.step:
            self.post_message(ShowRequest(self._answer.step.after.first))

    def action_move(self, by: int) -> None:
        self._charts.move(by)
        if self._drops.has_focus:
            self._charts.focus()

    def action_group(self) -> None:
        self._by = _GROUPINGS[(_GROUPINGS.index(self._by) + 1) % len(_GROUPINGS)]
        self._ask()

    def action_source(self) -> None:
        sources = self._sources
        self._source = sources[(sources.index(self._source) + 1) % len(sources)]
        self._ask()

    def action_rotate(self) -> None:
        self._charts.rotate()


def _same_place(earlier: Series, later: Series) -> bool:
    old, new = ((series.name, series.axis.start, series.axis.width) for series in (earlier, later))
    return old == new


def _step(step: CostStep | None, paint: Paint, width: int) -> Text:
    if step is None:
        return Text("The cost has no lasting step.", paint.muted)
    largest = max(map(abs, step.parts.values()))
    facts = step_facts(step)
    bar_width = max(0, min(30, width - 24 - max(len(fact + unit) for fact, unit in facts.values())))
    lines = [Text(fitted(step_levels(step), width), paint.strong)]
    for factor, part in step.parts.items():
        matters = abs(part) > largest / 100
        style = paint.muted if not matters else paint.bad if part > 0 else paint.good
        line = Text.assemble(
            (f"{factor:13}", paint.plain if matters else paint.muted),
            (f"{step_amount(step, part, signed=True):>8} ", style),
            meter(abs(part) / largest * matters, bar_width, style, paint.faint),
            " " * bool(bar_width),
        )
        (fact, unit), room = facts[factor], width - line.cell_len
        lines.append(Text.assemble(line, (fitted(fact + unit * (len(fact + unit) <= room), room), paint.muted)))
    return Text("\n").join(lines)
