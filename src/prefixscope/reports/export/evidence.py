"""The card's panel: the line at which two requests part, or what is known of them where the text is not to blame."""

from rich.cells import cell_len

from prefixscope.diagnosis.causes import Cause
from prefixscope.reports.colors import DARK, blend
from prefixscope.reports.export.privacy import HIDDEN
from prefixscope.reports.export.quote import PADDING, Line, Quote, Role
from prefixscope.reports.export.sheet import CONTENT, LEFT, RIGHT, Sheet
from prefixscope.reports.export.story import Break, Span, Story
from prefixscope.reports.export.svg import CELL, text_width
from prefixscope.words import listed, moment

_TOP, _HEIGHT = 204, 250
_ROWS = (_TOP + 56, _TOP + 112)
_ROOM = RIGHT - 24 - CONTENT
_CHIP, _SIZE = 46, 28
_AGAINST_A_RULE = (
    Cause.UNEXPLAINED,
    Cause.PROMPT_NOT_LOGGED,
    Cause.BELOW_MINIMUM,
    Cause.LOOKBACK_EXCEEDED,
    Cause.EVICTED,
)
"""Their `before` says what should have been, and is no fact about the earlier request."""
_INK = DARK.background
"""Text on the colour of the divergence, in both themes."""


def draw_evidence(sheet: Sheet, story: Story) -> None:
    sheet.box(LEFT, _TOP, RIGHT - LEFT, _HEIGHT)
    rows = _ROWS if story.broke else (_ROWS[0] + 16, _ROWS[1] + 18)
    for call, top in zip((story.verdict.compared, story.verdict.call), rows, strict=True):
        if call:
            sheet.fit(LEFT + 24, top + 31, 80, f"#{call.request.number}", 22, sheet.colors.text, True, 10)
            time = moment(call.request.time, "%H:%M:%S") if call.request.timed else ""
            sheet.fit(LEFT + 108, top + 30, 90, time, 16, sheet.colors.muted)
    notes = _quotation(sheet, story, story.broke) if story.broke else _facts(sheet, story, rows)
    for y, (label, text) in zip((_TOP + 36, _TOP + _HEIGHT - 18), notes, strict=True):
        sheet.text(LEFT + 24, y, label, 18, sheet.colors.muted)
        sheet.fit(CONTENT, y, _ROOM, text, 18, sheet.colors.muted)


def _quotation(sheet: Sheet, story: Story, broke: Break) -> list[tuple[str, str]]:
    """Returns the notes for above and below it."""
    call, quote, yellow = story.verdict.call, broke.quote, sheet.colors.divergence
    _tokens(sheet, quote, quote.before, _ROWS[0], later=False)
    x = _tokens(sheet, quote, quote.after, _ROWS[1], later=True)

    section = story.blame and story.blame.section
    label = f"{'first divergent token' if broke.first else 'changed token'}: {story.position(broke.token)}"
    label += f', in "{section}"' * bool(section)
    width, tip = text_width(label, 18, True) + 24, _ROWS[1] + _CHIP + 4
    left = min(max(CONTENT - 12, x - width / 2), RIGHT - 8 - width)
    sheet.add("path", d=f"M{x:.1f} {tip}l9 10h-18z", fill=yellow)
    sheet.rect(left, tip + 9, width, 30, yellow, rx=6)
    sheet.text(left + width / 2, tip + 30, label, 18, _INK, bold=True, anchor="middle")

    spans = story.spans(call)
    earlier = _names([span for span in spans if span.start < broke.token and span.name != section])
    later = _names([span for span in spans if span.end > broke.token and span.name != section])
    if not broke.first:
        same = "An earlier change breaks the prefix first. With that fixed, it breaks here."
    elif broke.token:
        same = f"{story.tokens(broke.token)}, identical in both requests{earlier}"
    else:
        same = "Nothing: the requests differ from the start."
    tail = story.verdict.states.wasted_tail if broke.first else 0
    rest = f"{story.tokens(tail)} that had been sent before" if tail else story.tokens(call.total - broke.token)
    return [("before the break", same), ("after the break", rest + later)]


def _tokens(sheet: Sheet, quote: Quote, line: Line, top: float, later: bool) -> float:
    """Returns the middle of the first divergent token."""
    colors, cell, baseline = sheet.colors, _SIZE * CELL, top + 33
    tint = blend(colors.surface, colors.divergence, 0.2 if colors.dark else 0.35)
    x: float = CONTENT
    if quote.cut:
        sheet.cells(x, baseline, "…", _SIZE, colors.muted)
        x += cell + 4
    middle = None
    for token in line.tokens:
        width = (cell_len(token.text) + PADDING) * cell - 4
        first, ink = token.role is Role.FIRST, colors.text
        fill = blend(colors.surface, colors.muted, 0.2) if token.role is Role.SAME else tint
        if first:
            middle = x + width / 2
            fill, ink = (colors.divergence, _INK) if later else (fill, ink)
        outline = colors.divergence if colors.dark else colors.text
        sheet.rect(x, top, width, _CHIP, fill, rx=5, stroke=outline if first else None, stroke_width=2.5)
        if quote.redacted:
            sheet.rect(x + 10, top + 19, width - 20, 8, ink if first else colors.muted, rx=4)
        else:
            weight = "bold" if first else None
            sheet.cells(x + PADDING * cell / 2 - 2, baseline, token.text, _SIZE, ink, font_weight=weight)
        x += width + 4
    if line.cut:
        sheet.cells(x, baseline, "…", _SIZE, colors.muted)
    if middle is None:
        sheet.rect(x, top, 130, _CHIP, tint, rx=5, stroke=colors.muted, stroke_width=2, stroke_dasharray="7 5")
        sheet.text(x + 65, top + 29, "nothing", 18, colors.text, anchor="middle")
    return middle or x + 65


def _facts(sheet: Sheet, story: Story, rows: tuple[int, int]) -> list[tuple[str, str]]:
    """Returns the notes for above and below them."""
    verdict, blame = story.verdict, story.blame
    call, earlier, states = verdict.call, verdict.compared, verdict.states
    facts = [
        f"{story.tokens(earlier.total)} sent" if earlier else "No earlier request to reuse",
        f"{story.tokens(call.total)} sent, {states.read:,} of them read from the cache",
    ]
    if blame and blame.before and blame.after and blame.after != HIDDEN:
        both = f"{blame.after} ({blame.before})"
        facts = [facts[0], both] if blame.cause in _AGAINST_A_RULE else [blame.before, blame.after]
    for fact, top in zip(facts, rows, strict=True):
        sheet.fit(CONTENT, top + 33, _ROOM, fact, 30, sheet.colors.text, top == rows[1], 20)

    if not call.request.logged:
        return [("the prompt", "The log has only its usage."), ("to capture it", "Use prefixscope record.")]
    if call.request.unseen:
        known = f"The log does not show {' or '.join(call.request.unseen)}."
    elif shared := states.read + states.missed:
        known = f"Its first {story.tokens(shared)} had been sent before, unchanged."
    else:
        known = "None of it had been sent before."
    return [("the prompt", known), ("its sections", _names(story.spans(call)).removeprefix(": "))]


def _names(spans: list[Span]) -> str:
    return f": {listed(list(dict.fromkeys(span.name for span in spans)), 7)}" if spans else ""
