"""The card's bars: one request to scale, as it was sent and with the plan, and their legend."""

from collections.abc import Sequence

from prefixscope.diagnosis.side_by_side import State
from prefixscope.diagnosis.verdict import Verdict
from prefixscope.reports.export.sheet import CONTENT, LEFT, RIGHT, Sheet
from prefixscope.reports.export.story import Span, Story
from prefixscope.reports.export.svg import text_width
from prefixscope.reports.states import STATE_NAMES
from prefixscope.reports.trends import source_of
from prefixscope.whatif.move import Move
from prefixscope.words import money

_FIRST, _SECOND, _HEIGHT = 506, 564, 44
_LEGEND = 672
_MOST_SECTIONS = 40
_MEANINGS = ("from the cache", "same prefix, not served", "sent before, after the break", "not sent before")


def draw_bars(sheet: Sheet, story: Story) -> None:
    verdict, run, colors = story.verdict, story.simulation, sheet.colors
    call = verdict.call
    after = run.verdict(call.request.index) if run else None
    scale = (RIGHT - CONTENT) / max(1, call.total, after.call.total if after else 0)
    _bar(sheet, _FIRST, f"#{call.request.number} as sent", _note(verdict, "predicted"), verdict.states, scale)
    pins = [CONTENT + story.broke.token * scale] if story.broke else []
    _ruler(sheet, story.spans(call), scale, above=True, taken=[(x - 12, x + 12) for x in pins])
    for x in pins:
        shape = f"M{x - 2.5:.1f} {_FIRST + _HEIGHT + 5}V{_FIRST - 14}l-9-14h23l-9 14V{_FIRST + _HEIGHT + 5}z"
        edge = colors.background if colors.dark else colors.text
        sheet.add("path", d=shape, fill=colors.divergence, stroke=edge, stroke_width=1.5)

    if run and after:
        note = "not possible" if run.impossible else _note(after, "what-if")
        _bar(sheet, _SECOND, "With the plan", note, after.states, scale)
        moved = {name for edit in run.plan if isinstance(edit, Move) for name in edit.sections}
        _ruler(sheet, story.spans(after.call, moved), scale, above=False, taken=[])
    else:
        states = [sum(column) for column in zip(*(each.states for each in story.analysis.verdicts), strict=True)]
        _bar(sheet, _SECOND, "Whole log", source_of(story.analysis), states, (RIGHT - CONTENT) / max(1, sum(states)))

    x = CONTENT
    for state, meaning in zip(State, _MEANINGS, strict=True):
        text = f"{STATE_NAMES[state]}: {meaning}"
        sheet.swatch(x, _LEGEND - 15, 30, 20, state)
        sheet.text(x + 38, _LEGEND, text, 16, colors.muted)
        x += 38 + text_width(text, 16) + 28


def _note(verdict: Verdict, source: str) -> str:
    return ("reported" if verdict.reported else source) + f" · {money(verdict.cost)}" * (verdict.cost is not None)


def _bar(sheet: Sheet, top: float, label: str, note: str, states: Sequence[int], scale: float) -> None:
    colors = sheet.colors
    sheet.fit(LEFT, top + 19, CONTENT - LEFT - 12, label, 20, colors.text, True, 15)
    sheet.fit(LEFT, top + 41, CONTENT - LEFT - 12, note, 16, colors.muted, least=13)
    x: float = CONTENT
    for state, count in zip(State, states, strict=True):
        if not count:
            continue
        width = count * scale
        sheet.swatch(x, top, max(2, width - 3), _HEIGHT, state)
        for text in (f"{count:,} {STATE_NAMES[state]}", f"{count:,}"):
            if (needed := text_width(text, 17, True) + 16) < width - 16:
                sheet.rect(x + (width - needed) / 2, top + 9, needed, 26, colors.background, rx=6)
                sheet.text(x + width / 2, top + 28, text, 17, colors.text, bold=True, anchor="middle")
                break
        x += width


def _ruler(sheet: Sheet, spans: list[Span], scale: float, above: bool, taken: list[tuple[float, float]]) -> None:
    """Section names, where they fit. Those that moved come first, then the largest."""
    y = _FIRST - 6 if above else _SECOND + _HEIGHT + 6
    for span in sorted(spans, key=lambda span: (not span.moved, span.start - span.end))[:_MOST_SECTIONS]:
        left, right = CONTENT + span.start * scale, CONTENT + span.end * scale
        if span.moved or right - left > 8:
            color = sheet.colors.accent if span.moved else sheet.colors.border
            sheet.rect(left, y - 1.5, max(6, right - left - 4), 3, color)
        half = text_width(span.name, 16, span.moved) / 2
        middle = min(max((left + right) / 2, CONTENT + half), RIGHT - half)
        places = [middle] if span.moved else [middle, (left + middle) / 2, (middle + right) / 2]
        for x in places:
            inside = span.moved or left <= x - half < x + half <= right
            if inside and all(x + half + 6 < start or end < x - half - 6 for start, end in taken):
                taken.append((x - half, x + half))
                ink = sheet.colors.accent if span.moved else sheet.colors.muted
                sheet.text(x, y - 8 if above else y + 20, span.name, 16, ink, span.moved, "middle")
                break
