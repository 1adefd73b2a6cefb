"""The hit rate over time, as sent and with the plan."""

from prefixscope.diagnosis.side_by_side import State
from prefixscope.reports.colors import Colors
from prefixscope.reports.export.story import Story
from prefixscope.reports.export.svg import Canvas, text_width
from prefixscope.reports.trends import Trend, trend
from prefixscope.words import percent

_WIDTH, _HEIGHT = 1600, 480
_LEFT, _RIGHT, _TOP, _BOTTOM = 120, 1520, 120, 410
_BUCKETS = 40
_LABELS = 6


def draw_curve(story: Story, colors: Colors) -> Canvas:
    analysis, run = story.analysis, story.simulation
    sent = trend(analysis, buckets=_BUCKETS)
    axis = sent.axis
    title = f"Hit rate per {axis.unit}" + ", UTC" * axis.timed
    canvas = Canvas(_WIDTH, _HEIGHT, colors.background, title)
    canvas.text(64, 56, title, 26, colors.text, bold=True)

    def across(position: int) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (position + 0.5) / axis.count

    def up(rate: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * rate

    for rate in (0, 0.25, 0.5, 0.75, 1):
        canvas.line(_LEFT, up(rate), _RIGHT, up(rate), colors.panel if rate else colors.border, stroke_width=2)
        canvas.text(_LEFT - 14, up(rate) + 7, percent(rate), 20, colors.muted, anchor="end")
    for position in range(0, axis.count, -(-axis.count // _LABELS)):
        canvas.line(across(position), _BOTTOM, across(position), _BOTTOM + 8, colors.border, stroke_width=2)
        canvas.text(across(position), _BOTTOM + 36, axis.label(position), 20, colors.muted, anchor="middle")

    if finding := story.finding:
        x = across(axis.position(analysis.verdicts[finding.numbers[0] - 1].call))
        canvas.line(x, _TOP - 34, x, _BOTTOM, colors.muted, stroke_width=2, stroke_dasharray="3 5")
        late = x > _WIDTH / 2
        label = f"first seen in #{finding.numbers[0]}"
        canvas.text(x + (-10 if late else 10), _TOP - 18, label, 20, colors.text, anchor="end" if late else None)

    curves: list[tuple[str, Trend, str, str | None]] = [
        (f"as sent ({sent.source})", sent, colors.text if analysis.healthy else colors.states[State.WASTED_TAIL], None)
    ]
    if run:
        label = f"with the plan (what-if{', not possible' * bool(run.impossible)})"
        curves.insert(0, (label, trend(analysis, run, buckets=_BUCKETS), colors.states[State.READ], "10 8"))
    right: float = _RIGHT
    for label, figures, color, dashes in curves:
        buckets = figures.series[0].buckets.items()
        points = [(across(at), up(bucket.totals.hit_rate)) for at, bucket in buckets if bucket.totals.input]
        path = " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
        canvas.add(
            "polyline",
            points=path,
            fill="none",
            stroke=color,
            stroke_width=4,
            stroke_dasharray=dashes,
            stroke_linejoin="round",
        )
        for x, y in points:
            canvas.add("circle", cx=x, cy=y, r=3 if dashes else 6, fill=color)
        left = right - text_width(label, 20)
        canvas.text(left, 54, label, 20, colors.text)
        canvas.line(left - 58, 47, left - 12, 47, color, stroke_width=4, stroke_dasharray=dashes)
        right = left - 90
    return canvas
