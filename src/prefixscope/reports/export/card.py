"""The 16:9 card: where the prefix broke, what that cost, and what to do."""

from prefixscope.diagnosis.side_by_side import State
from prefixscope.reports.colors import Colors
from prefixscope.reports.export.bars import draw_bars
from prefixscope.reports.export.evidence import draw_evidence
from prefixscope.reports.export.sheet import LEFT, RIGHT, Sheet
from prefixscope.reports.export.story import Story
from prefixscope.reports.export.svg import Canvas, text_width, wrapped
from prefixscope.reports.text import outcome
from prefixscope.reports.trends import source_of
from prefixscope.words import percent

_TILES, _TILE_HEIGHT = 698, 162
_COST, _ADVICE = 400, 916
"""Where the second and the third tile start."""
_GAP, _INSET = 16, 22


def draw_card(story: Story, colors: Colors) -> Canvas:
    sheet = Sheet(colors, story.headline)
    sheet.text(LEFT, 52, "prefixscope", 19, colors.accent, bold=True)
    sheet.fit(LEFT + 144, 52, 1040, story.source, 19, colors.muted)
    sheet.text(RIGHT, 52, story.dates, 19, colors.muted, anchor="end")
    sheet.fit(LEFT, 112, RIGHT - LEFT, story.headline, 42, colors.text, True, 24)
    caption = wrapped(story.caption, RIGHT - LEFT, 22, 2)
    for at, line in enumerate(caption):
        sheet.text(LEFT, (152 if len(caption) > 1 else 164) + 30 * at, line, 22, colors.text)
    draw_evidence(sheet, story)
    draw_bars(sheet, story)
    _figures(sheet, story)
    _advice(sheet, story)

    notes = {
        "Each box is a token.": story.broke,
        "Counts marked ~ are estimates.": story.analysis.about,
        "Times are UTC.": story.verdict.call.request.timed,
        "Text and names are redacted.": story.privacy.redact,
    }
    sheet.text(LEFT, 885, " ".join(note for note, holds in notes.items() if holds), 14, colors.muted)
    if story.warning:
        sheet.text(RIGHT, 886, story.warning, 17, colors.states[State.MISSED], bold=True, anchor="end")
    return sheet


def _figures(sheet: Sheet, story: Story) -> None:
    analysis, run = story.analysis, story.simulation
    if run:
        totals, notes = [analysis.predicted, run.totals], ["predicted → what-if"]
        notes += [f"reported: {percent(analysis.reported.hit_rate)}"] * bool(analysis.reported.requests)
        result = "Not possible on this API" if run.impossible else outcome(analysis, run)
    else:
        notes = [source_of(analysis)]
        totals = [analysis.reported if notes == ["reported"] else analysis.predicted]
        result = f"Wasted: {story.loss(analysis.wasted_tokens, analysis.wasted_cost)}"
        result = result if analysis.wasted_tokens else "Nothing wasted"
    gains = bool(run and not run.impossible and run.gain > 0)
    rates = [each.hit_rate for each in totals]
    _tile(sheet, LEFT, _COST, "Hit rate, whole log", list(map(percent, rates)), notes, gains and rates[-1] > rates[0])
    bill = "Tokens computed, whole log" if analysis.self_hosted else "Tokens not read, whole log (price unknown)"
    title = bill if analysis.predicted.cost is None else "Input cost, whole log"
    _tile(sheet, _COST, _ADVICE, title, list(map(story.bill, totals)), [result, story.monthly or ""], gains)


def _tile(sheet: Sheet, left: int, end: int, title: str, figures: list[str], notes: list[str], gains: bool) -> None:
    """`figures` is one, or a before and an after."""
    colors, x, width = sheet.colors, left + _INSET, end - left - _GAP - 2 * _INSET
    sheet.box(left, _TILES, end - left - _GAP, _TILE_HEIGHT)
    sheet.fit(x, _TILES + 33, width, title, 17, colors.muted)
    size = min(40, int(40 * width / text_width(" → ".join(figures), 40, True)))
    before, *after = figures
    good = colors.states[State.READ] if gains else colors.text
    runs = [(before, colors.text), *(run for figure in after for run in ((" → ", colors.muted), (figure, good)))]
    sheet.runs(x, _TILES + 82, runs, size)
    for at, note in enumerate(notes):
        sheet.fit(x, _TILES + 115 + 26 * at, width, note, 18, colors.muted if left == LEFT else colors.text, least=11)


def _advice(sheet: Sheet, story: Story) -> None:
    colors, x, width = sheet.colors, _ADVICE + _INSET, RIGHT - _ADVICE - 2 * _INSET
    sheet.box(_ADVICE, _TILES, RIGHT - _ADVICE, _TILE_HEIGHT, colors.accent)
    sheet.text(x, _TILES + 33, "What to do", 17, colors.accent, bold=True)
    steps = "; ".join(step[0].lower() + step[1:] for step in story.steps)
    repeats = f"{steps}.".lower() == story.advice.replace('"', "").lower()
    plan = wrapped(f"The plan shown: {steps}.", width, 16, 2) if steps and not repeats else []
    room = _TILE_HEIGHT - 54 - 22 * len(plan)
    sizes = (30, 26, 22, 19, 16)
    size = next((s for s in sizes if len(wrapped(story.advice, width, s, 9, True)) * s * 1.3 <= room), sizes[-1])
    y: float = _TILES + 40
    for line in wrapped(story.advice, width, size, int(room / size / 1.3), True):
        sheet.text(x, y := y + size * 1.3, line, size, colors.text, bold=True)
    for at, line in enumerate(plan):
        sheet.text(x, y + 26 + 22 * at, line, 16, colors.text)
