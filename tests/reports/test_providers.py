import pytest

from prefixscope.reports.providers import as_sent, at_best, caveats, providers
from tests.builders import analyze, body, clocked, conversation, in_dialect, records


def by_name(analysis):
    return {provider.name: provider for provider in providers(analysis)}


def test_the_logs_own_row_equals_the_report_and_the_best_plan(tmp_path):
    analysis = analyze(tmp_path, clocked())
    own, *others = providers(analysis)

    assert (own.name, own.model, own.lifetime) == ("anthropic", "claude-sonnet-4-5", "5 min / 1 h")
    assert as_sent(analysis, own).totals == analysis.predicted
    assert at_best(analysis, own).totals == analysis.simulate(analysis.best_plan()).totals
    assert [other.name for other in others] == ["openai", "deepseek", "gemini", "vllm", "sglang", "llama.cpp", "ideal"]


def test_a_row_equals_the_same_log_sent_to_that_model(tmp_path):
    log = conversation()
    analysis = analyze(tmp_path, log)
    deepseek = by_name(analysis)["deepseek"]
    moved = analyze(tmp_path, [r | {"request": r["request"] | {"model": deepseek.model}} for r in log])
    assert as_sent(analysis, deepseek).totals == moved.predicted


def test_low_traffic_loses_to_short_lifetimes_only(tmp_path):
    analysis = analyze(tmp_path, records([body(turn) for turn in range(6)], gap=900))
    rows = by_name(analysis)
    sent, best = as_sent(analysis, rows["anthropic"]), at_best(analysis, rows["anthropic"])

    assert (sent.totals.read, sent.expired_requests, best.expired_tokens) == (0, 5, 0)
    assert "Expiry loses" in rows["anthropic"].story(sent)
    assert ("--lifetime", "1h") in [edit.arguments for edit in best.plan]
    assert as_sent(analysis, rows["deepseek"]).expired_tokens == 0


def test_a_log_without_markers_gets_them_in_anthropics_best_plan(tmp_path):
    analysis = analyze(tmp_path, in_dialect(conversation(), "chat"))
    anthropic = by_name(analysis)["anthropic"]
    assert as_sent(analysis, anthropic).totals.read == 0
    assert at_best(analysis, anthropic).totals.hit_rate > 0.6


def test_reported_usage_never_enters_a_row(tmp_path):
    usage = {"usage": {"input_tokens": 3_000, "cache_read_input_tokens": 0}}
    analysis = analyze(tmp_path, [record | {"response": usage} for record in conversation()])
    assert analysis.findings
    assert all(as_sent(analysis, by_name(analysis)[name]).main_loss is None for name in ("anthropic", "ideal", "vllm"))


def test_bounds_and_engines_are_marked(tmp_path):
    analysis = analyze(tmp_path, conversation())
    rows = by_name(analysis)
    assert rows["gemini"].expense(as_sent(analysis, rows["gemini"])).startswith("≥$")
    assert "upper bound" in caveats(rows["gemini"])[0]
    assert rows["vllm"].expense(as_sent(analysis, rows["vllm"])).endswith("k tok")


def test_progress_can_cancel(tmp_path):
    analysis = analyze(tmp_path, clocked())
    with pytest.raises(ZeroDivisionError):
        at_best(analysis, providers(analysis)[1], lambda: 1 / 0)
