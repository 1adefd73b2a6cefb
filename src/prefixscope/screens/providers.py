"""The same traffic under each provider's rules, as sent and at its best."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.message import Message

from prefixscope.analysis import Analysis
from prefixscope.prompts.inert import inert_line
from prefixscope.reports.providers import Outcome, Provider, as_sent, at_best, caveats, providers
from prefixscope.reports.trends import ALERT
from prefixscope.screens.background import Abandoned, keep_going
from prefixscope.screens.view import ChangePlan, View
from prefixscope.whatif.plan import arguments_of
from prefixscope.whatif.simulation import Simulation
from prefixscope.widgets.charts import meter
from prefixscope.widgets.labels import Drawn
from prefixscope.widgets.paint import Paint, paint_of
from prefixscope.widgets.rows import RowList, fitted
from prefixscope.words import percent

_STAGES = (as_sent, at_best)


@dataclass
class Row:
    provider: Provider
    outcomes: list[Outcome | None]
    """As sent, and at its best."""
    current: int = 0
    """How many of them are for the log as it is now."""


@dataclass
class _Found(Message):
    row: Row
    stage: int
    outcome: Outcome


class _Columns:
    """The widths of the table's columns. The model, the meters and the plan show as room allows."""

    def __init__(self, width: int) -> None:
        spare = width - 74
        self.name = 12 + max(0, min(4, spare - 2))
        self.model = 22 if spare >= 28 else 0
        spare -= self.model + self.name - 12
        self.meter = min(24, spare // 2 if spare < 50 else spare // 5 + 2) if spare >= 14 else 0
        self.plan = max(0, spare - 2 * self.meter - 3) if spare >= 50 else 0
        self.lead = 1 + self.name + self.model + 15

    def heading(self, paint: Paint) -> Text:
        sent, best = (f" {f' {title} ':─^{self.meter + 17}}" for title in ("as sent", "at its best"))
        titles = Text(f"{'':{self.lead}}{sent}{'lost to':>8} {best}", paint.muted)
        titles.highlight_regex("─+", paint.faint)
        pair = f"{'hit rate':>{self.meter + 9}}{'cost':>9}"
        names = f" {'rules':{self.name}}{fitted('model', self.model)}{'lifetime':15}{pair}{'expiry':>8} {pair}"
        return Text.assemble(titles, "\n", (names + "   best plan" * bool(self.plan), paint.muted))

    def line(self, row: Row, paint: Paint) -> Text:
        provider, (sent, best) = row.provider, row.outcomes
        expiry = "" if sent is None else percent(sent.expired_share) if sent.expired_tokens else "–"
        plan = "" if best is None else inert_line(" ".join(arguments_of(best.plan))) or "as it is"
        return Text.assemble(
            (fitted(provider.name, self.name - 1) + " ", paint.accent if provider.own else paint.strong),
            (fitted(provider.model, self.model - 1) + " " * bool(self.model), paint.muted),
            (fitted(provider.lifetime, 15), paint.plain),
            self._figures(provider, sent, paint),
            (f"{expiry:>8} ", paint.warning if sent and sent.expired_tokens else paint.muted),
            self._figures(provider, best, paint),
            ("   " + fitted(plan, self.plan), paint.muted),
        )

    def _figures(self, provider: Provider, outcome: Outcome | None, paint: Paint) -> Text:
        if outcome is None:
            return Text("…".rjust(self.meter + 9).ljust(self.meter + 18), paint.muted)
        rate = outcome.totals.hit_rate
        style = paint.good if rate >= ALERT else paint.bad
        return Text.assemble(
            " ",
            meter(rate, self.meter, style, paint.faint),
            (f"{'≤' * (provider.rules.upper_bound and rate > 0) + percent(rate):>8}", style),
            (f"{provider.expense(outcome):>9}", paint.plain),
        )


class ProviderList(RowList):
    class Moved(Message):
        pass

    rows: tuple[Row, ...] = ()

    def moved(self) -> None:
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        self.action_cursor(self.row_at(event.screen_y) - self.cursor)

    def draw(self, row: int, width: int) -> Text:
        paint, columns = paint_of(self), _Columns(self.size.width)
        return Text.assemble(("▸" if row == self.cursor else " ", paint.accent), columns.line(self.rows[row], paint))


class ProvidersView(View):
    DEFAULT_CSS = """
    ProvidersView {
        layout: vertical;
        #table, VerticalScroll, #costs {
            border: round $border-blurred; border-title-color: $foreground; border-subtitle-color: $text-muted;
        }
        #table { height: auto; }
        #table:focus-within, VerticalScroll:focus {
            border: round $primary; border-title-color: $primary; border-title-style: bold;
        }
        #heading { height: 2; }
        ProviderList, ProviderList:focus { border: none; height: auto; max-height: 12; }
        Horizontal { height: 1fr; }
        VerticalScroll, #costs { width: 1fr; height: 1fr; padding: 0 1; scrollbar-size-vertical: 1; }
        #detail { height: auto; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "apply", "Apply its plan")]

    _analysis: Analysis | None = None
    _requests = 0
    _working = False

    def compose(self) -> ComposeResult:
        self._list = ProviderList()
        table = Vertical(Drawn(id="heading"), self._list, id="table")
        table.border_title = "The same traffic under each rule set · predicted"
        costs = Drawn(id="costs")
        costs.border_title = "Input cost, as sent and at its best"
        yield table
        yield Horizontal(VerticalScroll(Drawn(id="detail")), costs)

    def enter(self) -> None:
        self._list.focus()

    def show(self, analysis: Analysis, simulation: Simulation) -> None:
        if analysis is not self._analysis:
            self._pause()
            self._analysis, self._requests = analysis, 0
        self._resume()
        self._draw()

    def on_hide(self) -> None:
        """The search would slow down a drag in the explorer."""
        self._pause()

    def on_resize(self) -> None:
        self._draw()

    def _pause(self) -> None:
        self.workers.cancel_group(self, "providers")
        self._working = False

    def _resume(self) -> None:
        """A log that has grown is taken up when the table is full, so that it cannot keep the table from filling."""
        analysis = self._analysis
        if analysis is None or self._working:
            return
        if not (self._requests and self._missing) and self._requests != len(analysis.verdicts):
            earlier = {row.provider.name: row.outcomes for row in self._list.rows if self._requests}
            self._requests = len(analysis.verdicts)
            self._list.rows = tuple(Row(one, earlier.get(one.name, [None, None])) for one in providers(analysis))
            self._list.set_count(len(self._list.rows))
        if missing := self._missing:
            self._working = True
            self._work_out(analysis, missing)

    @property
    def _missing(self) -> list[tuple[Row, int]]:
        return [(row, stage) for stage in range(len(_STAGES)) for row in self._list.rows if row.current <= stage]

    @work(thread=True, exclusive=True, group="providers")
    def _work_out(self, analysis: Analysis, missing: list[tuple[Row, int]]) -> None:
        with suppress(Abandoned):
            for row, stage in missing:
                self.post_message(_Found(row, stage, _STAGES[stage](analysis, row.provider, keep_going)))

    @on(_Found)
    def _take(self, found: _Found) -> None:
        found.stop()
        found.row.outcomes[found.stage] = found.outcome
        found.row.current = max(found.row.current, found.stage + 1)
        if self._working and not self._missing:
            self._working = False
            self._resume()
        self._draw()

    @on(ProviderList.Moved)
    def _draw(self) -> None:
        if not (rows := self._list.rows):
            return
        row, width = rows[self._list.cursor], self.size.width
        self._list.refresh()
        self.query_one("#table").border_subtitle = "working…" if self._missing else ""
        self.query_one("#heading", Drawn).draw(lambda paint, width: _Columns(width).heading(paint))
        name = f"{row.provider.name} · {row.provider.model}" + " · as in the log" * row.provider.own
        self.query_one(VerticalScroll).border_title = Text(name)
        self.query_one("#detail", Drawn).draw(lambda paint, _: Text("\n").join(_detail(row, paint)))
        costs = self.query_one("#costs", Drawn)
        costs.display = width >= 110 and self.size.height >= len(rows) + 14
        costs.draw(lambda paint, width: Text("\n").join(_costs(rows, paint, width, costs.size.height)))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Another provider's plan would mean something else under the log's own rules."""
        row = self._list.rows[self._list.cursor] if self._list.rows else None
        return action != "apply" or bool(row and row.provider.own and (best := row.outcomes[1]) and best.plan)

    def action_apply(self) -> None:
        if best := self._list.rows[self._list.cursor].outcomes[1]:
            self.post_message(ChangePlan(best.plan))


def _detail(row: Row, paint: Paint) -> Iterator[Text]:
    provider = row.provider
    for name, outcome in zip(("As sent", "At its best"), row.outcomes, strict=True):
        story = provider.story(outcome) if outcome else "…"
        yield Text.assemble((f"{name}: ", paint.strong), (story, paint.plain))
    if best := row.outcomes[1]:
        for number, edit in enumerate(best.plan, 1):
            yield Text.assemble((f"  {number}. ", paint.muted), (inert_line(edit.describe()), paint.accent))
        if not best.plan:
            yield Text("  No layout of these prompts is cheaper.", paint.muted)
    yield Text()
    yield from (Text(note, paint.muted) for note in caveats(provider))


def _costs(rows: tuple[Row, ...], paint: Paint, width: int, height: int) -> Iterator[Text]:
    priced = [row for row in rows if all(outcome and outcome.totals.cost is not None for outcome in row.outcomes)]
    top = max((outcome.totals.priced_cost for row in priced for outcome in row.outcomes if outcome), default=0) or 1
    for row in priced:
        for name, outcome, style in zip((row.provider.name, ""), row.outcomes, (paint.muted, paint.good), strict=True):
            assert outcome is not None
            bar = meter(outcome.totals.priced_cost / top, width - 22, style)
            yield Text.assemble((fitted(name, 12), paint.plain), bar, (f" {row.provider.expense(outcome)}", style))
        yield from [Text()] * (height >= 3 * len(priced))
