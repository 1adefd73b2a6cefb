"""Area charts in block characters, stacked on one time axis, with a cursor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from prefixscope.diagnosis.side_by_side import State
from prefixscope.reports.states import shares
from prefixscope.reports.trend_words import Curve, curves
from prefixscope.reports.trends import Axis, Drop, Series, Trend
from prefixscope.widgets.paint import Paint, paint_of
from prefixscope.words import counted

GUTTER = 9
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_LEAST_ROWS = 4
"""For one chart, with its title."""


def meter(share: float, width: int, style: Style, rest: Style | None = None) -> Text:
    """A bar for a share from 0 to 1. With `rest` it has a track, and so always that width."""
    cells = min(width, max(round(share * width), share > 0))
    return Text.assemble(("━" * cells, style), ("─" * (width - cells) if rest else "", rest or ""))


@dataclass
class _Plot:
    """Draws the lines of one picture."""

    axis: Axis
    cursor: int
    width: int
    paint: Paint

    def __post_init__(self) -> None:
        self.positions = [column * self.axis.count // self.width for column in range(self.width)]

    def column(self, position: int) -> int:
        return min(self.width - 1, -(-position * self.width // self.axis.count))

    def title(self, curve: Curve) -> Text:
        paint, value = self.paint, curve.values.get(self.cursor)
        left = Text.assemble(" " * GUTTER, (curve.title, paint.strong), (f"  {curve.whole}", paint.muted))
        here = "" if value is None else f"{curve.write(value)} at {self.axis.label(self.cursor)}"
        if (room := GUTTER + self.width - left.cell_len) > len(here):
            left.append(here.rjust(room), paint.accent)
        return left

    def rows(self, curve: Curve, color: str, height: int) -> Iterator[Text]:
        paint = self.paint
        alert_row = None if curve.alert is None else int(curve.alert * height)
        for row in reversed(range(height)):
            mark = curve.alert if row == alert_row else curve.top if row == height - 1 else None
            label = "0" if mark is None and not row else "" if mark is None else curve.write(mark)
            line = Text.assemble(
                (label.rjust(GUTTER - 2)[: GUTTER - 2], paint.warning if row == alert_row else paint.muted),
                (" ┤" if label else " │", paint.faint),
            )
            strength = 0.45 + 0.45 * (row + 1) / height
            for position, columns in groupby(self.positions):
                glyph, style = self._cell(curve, position, color, row, height, strength, row == alert_row)
                line.append(glyph * len(list(columns)), style)
            yield line

    def _cell(
        self, curve: Curve, position: int, color: str, row: int, height: int, strength: float, on_line: bool
    ) -> tuple[str, Style]:
        paint, value = self.paint, curve.values.get(position)
        # A bucket with requests always shows, so that it differs from a gap.
        level = 0 if value is None else max(1, round(value / curve.top * height * 8))
        eighths = max(0, min(8, level - row * 8))
        if value is not None and curve.alert is not None and value < curve.alert:
            color = paint.colors.states[State.WASTED_TAIL]
        chosen = position == self.cursor
        fill = color if chosen else paint.tint(color, strength * 0.85)
        behind = paint.colors.panel if chosen else None
        if on_line and level >= (row + 1) * 8:
            return "╌", Style(color=paint.colors.background, bgcolor=fill)
        if on_line and not eighths:
            return "╌", Style(color=paint.colors.states[State.MISSED], bgcolor=behind)
        return _EIGHTHS[eighths], Style(color=fill, bgcolor=behind)

    def markers(self, drops: Sequence[Drop]) -> Text:
        """A cause is named where it starts, over the marks of its repeats if need be."""
        line = Text(" " * GUTTER)
        causes = [list(same) for _, same in groupby(drops, attrgetter("cause"))]
        ends = [*(self.column(same[0].first) for same in causes[1:]), self.width + 1]
        for same, end in zip(causes, ends, strict=False):
            cause, room = same[0].cause, end - self.column(same[0].first)
            name = next((name for name in (cause, cause.partition(" in ")[0]) if cell_len(name) + 2 < room), "")
            for drop in same:
                if (gap := GUTTER + self.column(drop.first) - line.cell_len) >= 0:
                    mark = f"▼ {name} " if name and drop is same[0] else "▼"
                    line.append(" " * gap + mark, self.paint.muted if drop.expected else self.paint.bad)
        return line

    def scale(self) -> tuple[Text, Text]:
        """The axis and its labels."""
        paint, axis = self.paint, self.axis
        room = len(axis.label(axis.count - 1)) + 4
        rule, labels = ["─"] * self.width, ""
        for position in axis.ticks(room * axis.count / self.width):
            column, label = self.column(position), axis.label(position)
            if column + len(label) <= self.width:
                rule[column], labels = "┬", labels.ljust(column) + label
        line = Text("└".rjust(GUTTER) + "".join(rule), paint.faint)
        at = GUTTER + (self.column(self.cursor) + max(self.column(self.cursor), self.column(self.cursor + 1) - 1)) // 2
        corner = ("UTC " if axis.timed else "").rjust(GUTTER)
        return Text.assemble(line[:at], ("▲", paint.accent), line[at + 1 :]), Text(corner + labels, paint.muted)


class Charts(Widget, can_focus=True):
    @dataclass
    class Opened(Message):
        index: int

    ALLOW_SELECT = False

    trend: Trend | None = None
    series: Series | None = None
    cursor = 0
    _first = 0
    """The chart on top, where there is no room for all."""

    @property
    def plot_width(self) -> int:
        return max(2, self.size.width - GUTTER - 1)

    def plot(self, trend: Trend, series: Series, cursor: int) -> None:
        self.trend, self.series = trend, series
        self.point_at(cursor)

    def point_at(self, position: int) -> None:
        """Or at the nearest bucket that has requests."""
        if self.series:
            self.cursor = min(self.series.buckets, key=lambda at: abs(at - position))
            requests = counted(self.series.buckets[self.cursor].totals.requests, "request")
            self.border_subtitle = Text(f"▲ {self.series.axis.label(self.cursor)} · {requests}")
            self.refresh()

    def move(self, by: int) -> None:
        positions = list(self.series.buckets) if self.series else [self.cursor]
        self.point_at(positions[max(0, min(len(positions) - 1, positions.index(self.cursor) + by))])

    @property
    def _room(self) -> int:
        return max(1, (self.size.height - 3) // _LEAST_ROWS)

    @property
    def hides_some(self) -> bool:
        return self.trend is not None and self.series is not None and len(curves(self.trend, self.series)) > self._room

    def on_resize(self) -> None:
        self.refresh_bindings()  # `hides_some` may have changed

    def rotate(self) -> None:
        self._first += 1
        self.refresh()

    def open(self) -> None:
        if self.series:
            drop = next((drop for drop in self.series.drops if drop.first == self.cursor), None)
            self.post_message(self.Opened(drop.index if drop else self.series.buckets[self.cursor].costliest))

    def on_click(self, event: events.Click) -> None:
        offset, before = event.get_content_offset(self), self.cursor
        if self.series and offset is not None and 0 <= offset.x - GUTTER < self.plot_width:
            self.point_at((offset.x - GUTTER) * self.series.axis.count // self.plot_width)
            if self.cursor == before or any(drop.first == self.cursor for drop in self.series.drops):
                self.open()

    def render(self) -> Text:
        paint = paint_of(self)
        if self.trend is None or self.series is None:
            return Text(" Working…", paint.muted)
        plot = _Plot(self.series.axis, self.cursor, self.plot_width, paint)
        colors = (paint.colors.states[State.READ], paint.colors.accent, paint.colors.states[State.NEW])
        shown = list(zip(curves(self.trend, self.series), colors, strict=False))
        if len(shown) > self._room:
            shown = [shown[(self._first + at) % len(shown)] for at in range(self._room)]
        spaced = self.size.height >= 8 * len(shown)
        spare = self.size.height - 2 - sum(1 + (spaced or bool(curve.alert)) for curve, _ in shown)
        weights = [3 if curve.alert else 2 for curve, _ in shown]
        lines = []
        for (curve, color), height in zip(shown, shares(weights, max(len(shown), spare)), strict=True):
            if curve.alert:
                lines += [plot.title(curve), plot.markers(self.series.drops)]
            else:
                lines += [*[Text()] * spaced, plot.title(curve)]
            lines += plot.rows(curve, color, height)
        return Text("\n", no_wrap=True, overflow="crop").join([*lines, *plot.scale()])
