import pytest

from prefixscope.reports.trend_words import curves
from prefixscope.reports.trends import trend
from prefixscope.words import short
from tests.builders import START, analyze, body, clocked, conversation, in_dialect, records
from tests.screens.view_host import incident


def with_usage(log, read=900):
    usage = {"input_tokens": 1_000 - read, "cache_read_input_tokens": read}
    return [record | {"response": {"usage": usage}} for record in log]


@pytest.mark.parametrize("by", [None, "service", "model", "session"])
def test_the_buckets_add_up_to_the_report(tmp_path, by):
    analysis = analyze(tmp_path, incident())
    found = trend(analysis, by=by, buckets=20)

    totals = [bucket.totals for series in found.series for bucket in series.buckets.values()]
    assert sum(each.requests for each in totals) == 120
    assert sum(each.read for each in totals) == analysis.predicted.read
    assert sum(each.cost for each in totals) == pytest.approx(analysis.predicted.cost)
    assert (found.source, found.axis.unit) == ("predicted", "5 min")
    assert found.axis.start % 300 == 0


def test_a_drop_names_its_cause_and_only_the_service_that_has_it(tmp_path):
    analysis = analyze(tmp_path, incident())
    support, search = trend(analysis, by="service").series

    [drop] = [drop for drop in support.drops if not drop.expected]
    assert (support.name, drop.cause) == ("support", "volatile_value in time")
    assert drop is support.worst_drop
    assert drop.blame in analysis.verdicts[drop.index].blames
    assert {drop.cause for drop in search.drops} <= {"cold_start", "expired"}


def test_a_plan_gives_a_what_if_trend_with_estimated_times(tmp_path):
    analysis = analyze(tmp_path, incident())
    sent, fixed = trend(analysis), trend(analysis, analysis.simulate(["--move", "time:turn"]))

    assert (sent.timing, fixed.source, fixed.timing) == ("reported", "what-if", "estimated")
    assert fixed.series[0].first_token < sent.series[0].first_token
    assert all(drop.expected for drop in fixed.series[0].drops)


def test_reported_and_predicted_figures_are_never_mixed(tmp_path):
    log = clocked(12)
    mostly = analyze(tmp_path, [*with_usage(log[:-1]), log[-1]])
    found = trend(mostly)
    assert (found.source, found.left_out) == ("reported", 1)
    assert {bucket.totals.hit_rate for bucket in found.series[0].buckets.values()} == {0.9}
    assert trend(mostly, predicted=True).series[0].totals.read == mostly.predicted.read

    half = analyze(tmp_path, [*with_usage(log[:6]), *log[6:]])
    assert (trend(half).source, trend(half).series[0].totals.read) == ("predicted", half.predicted.read)


def test_a_session_gets_an_axis_of_its_own(tmp_path):
    found = trend(analyze(tmp_path, incident()), by="session", buckets=10)
    assert all(series.axis.width < found.axis.width and len(series.buckets) > 2 for series in found.series)


def test_idle_time_is_a_gap(tmp_path):
    log = conversation(6)
    log[-1]["timestamp"] = START + 3_000
    found = trend(analyze(tmp_path, log))
    assert len(found.series[0].buckets) == 2 < found.axis.count
    assert found.series[0].drops[-1].cause == "expired"


@pytest.mark.parametrize("turns", [1, 9])
def test_a_log_without_times_goes_by_request(tmp_path, turns):
    found = trend(analyze(tmp_path, [body(turn) for turn in range(turns)]), buckets=5)
    assert (found.axis.timed, found.axis.label(0), found.timing) == (False, "#1", None)
    assert found.axis.unit == {1: "request", 9: "2 requests"}[turns]


def test_years_fit_the_buckets_asked_for(tmp_path):
    axis = trend(analyze(tmp_path, records([body(turn) for turn in range(9)], gap=9e6)), buckets=12).axis
    assert axis.count <= 12
    assert axis.label(0).startswith("2026-")
    assert all(0 <= tick < axis.count for tick in axis.ticks(2.5))


@pytest.mark.parametrize("rules", ["vllm", None])
def test_without_a_price_computed_tokens_are_plotted(tmp_path, rules):
    log = in_dialect(conversation(), "chat")
    found = trend(analyze(tmp_path, [r | {"request": r["request"] | {"model": "house"}} for r in log], rules))
    assert found.series[0].totals.cost is None
    assert [curve.title for curve in curves(found, found.series[0])] == ["Hit rate", "Computed tokens per 20 s"]


def test_short_numbers():
    assert [short(n) for n in (0, 2.5, 999, 1_234, 56_789, 999_900)] == ["0", "2.5", "999", "1.2k", "57k", "1.0M"]
