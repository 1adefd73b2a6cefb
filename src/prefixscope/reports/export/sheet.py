"""The card's canvas, with what its parts have in common."""

from prefixscope.diagnosis.side_by_side import State
from prefixscope.reports.colors import Colors, blend
from prefixscope.reports.export.svg import Canvas, tag, text_width, wrapped

LEFT, RIGHT = 64, 1536
CONTENT = 264
"""Where quoted lines and bars start, to the right of their labels."""
_HATCHES = {State.MISSED: "M0 5h10M5 0v10", State.WASTED_TAIL: "M-1 1l2-2M0 10L10 0M9 11l2-2", State.NEW: "M5 5h0"}


class Sheet(Canvas):
    def __init__(self, colors: Colors, title: str) -> None:
        super().__init__(1600, 900, colors.background, title)
        self.colors = colors

    def fit(
        self, x: float, y: float, width: float, text: str, size: int, fill: str, bold: bool = False, least: int = 0
    ) -> None:
        """One line, which shrinks as far as `least` and is then cut."""
        size = max(least or size, min(size, int(0.99 * size * width / (text_width(text, size, bold) or 1))))
        for line in wrapped(text, width, size, bold=bold):
            self.text(x, y, line, size, fill, bold)

    def box(self, x: float, y: float, width: float, height: float, stroke: str | None = None) -> None:
        self.rect(x, y, width, height, self.colors.surface, rx=12, stroke=stroke or self.colors.panel, stroke_width=2)

    def swatch(self, x: float, y: float, width: float, height: float, state: State) -> None:
        """Each state has a pattern as well as a colour, so that it survives greyscale."""
        color = fill = self.colors.states[state]
        if hatch := _HATCHES.get(state):
            ground = tag("rect", width=10, height=10, fill=blend(self.colors.background, color, 0.22))
            strokes = tag("path", d=hatch, stroke=color, stroke_width=3, stroke_linecap="round")
            fill = self.pattern(f"state{color[1:]}", 10, ground + strokes)
        self.rect(x, y, width, height, fill, rx=min(4, width / 2), stroke=color, stroke_width=1.5)
