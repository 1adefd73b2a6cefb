from xml.etree import ElementTree

import pytest

import prefixscope
from prefixscope.analysis import Analysis
from prefixscope.logs.exchange import Exchange
from prefixscope.reports.colors import DARK, LIGHT
from prefixscope.samples import SAMPLES, sample_path
from prefixscope.whatif.plan import parse_edits
from prefixscope.words import money, percent
from tests.builders import analyze, body, clock, clocked, conversation, in_dialect, records, tool
from tests.reports.export.reading import SVG, card_words, exported, texts, with_usage


def test_it_shows_the_break_as_sent_and_what_the_best_plan_saves(tmp_path):
    analysis = analyze(tmp_path, clocked())
    best, verdict = analysis.simulate(analysis.best_plan()), analysis.verdicts[analysis.costliest]
    words = card_words(analysis, tmp_path, daily_requests=1_000)
    assert f"The prefix broke at token ~{verdict.divergence.token:,}: the clock changed" in words
    assert f"{percent(analysis.predicted.hit_rate)} → {percent(best.totals.hit_rate)}" in words
    assert f"{money(analysis.predicted.cost)} → {money(best.totals.cost)}" in words
    assert f"saves {money(best.saving / 5 * 1_000 * 30)} a month" in words
    assert f"{verdict.states.wasted_tail:,} wasted tail" in words
    assert "2026-09-21" in words


def test_it_quotes_one_line_and_names_the_other_sections(tmp_path):
    words = card_words(analyze(tmp_path, clocked()), tmp_path, index=3)
    joined = "".join(words.split())
    assert "".join(clock(2).split()) in joined
    assert "".join(clock(3).split()) in joined
    assert "supportagent" not in joined
    assert "policy, history" in words


@pytest.mark.parametrize(("dark", "colors"), [(True, DARK), (False, LIGHT)])
def test_the_first_divergent_token_is_marked(tmp_path, dark, colors):
    root = ElementTree.fromstring(exported(analyze(tmp_path, clocked()), tmp_path, ".svg", index=3, dark=dark)[0])
    shapes = list(root)
    marked = next(at for at, shape in enumerate(shapes) if shape.get("fill") == colors.divergence)
    assert "".join(shapes[marked + 1].itertext()) == "13"
    assert root.find(f"{SVG}rect").get("fill") == colors.background
    assert int(root.get("width")) * 9 == int(root.get("height")) * 16


def test_the_costliest_cause_is_shown_even_behind_another(tmp_path):
    tools = [[tool("find"), tool(f"extra{turn}", "Short.")] for turn in range(2)]
    log = records([body(turn, line=clock(turn), tools=tools[turn]) for turn in range(2)])
    analysis = analyze(tmp_path, log)
    analysis.findings.reverse()
    words = card_words(analysis, tmp_path)
    assert "the clock changed" in words
    assert "An earlier change breaks the prefix first" in words
    assert "first divergent token" not in words


def test_a_plan_that_the_provider_refuses_is_marked(tmp_path):
    analysis, plan = analyze(tmp_path, clocked()), parse_edits("--move tools:turn")
    assert "Not possible on the anthropic API" in card_words(analysis, tmp_path, plan=plan)
    assert "Not possible on the anthropic API" in exported(analysis, tmp_path, ".md", plan=plan)[0]


def test_the_findings_own_fix_stands_in_for_an_empty_best_plan(tmp_path):
    log = records([body(turn, model="claude-sonnet-4-5" if turn < 3 else "claude-sonnet-4-6") for turn in range(5)])
    words = card_words(analyze(tmp_path, log), tmp_path)
    assert "Request #4 went to claude-sonnet-4-6" in words
    assert "This plan changes what the model sees." in words


@pytest.mark.parametrize(
    ("log", "rules", "index", "said", "unsaid"),
    [
        (conversation(), None, None, "The cache is healthy", "divergent"),
        (conversation(1), None, None, "No earlier request to reuse", "divergent"),
        (clocked(), None, 0, "Request #1 is a cold start", "divergent"),
        (conversation(), None, 2, "Request #3 has no break", "divergent"),
        (records([body(turn) for turn in range(4)], gap=900), None, None, "idle for 15 min", "divergent"),
        (records([body(t, line=clock(t), model="acme") for t in range(3)]), None, None, "price unknown", "$"),
        (records([body(t, line=clock(t), model="acme") for t in range(3)]), "vllm", None, "Tokens computed", "$"),
        ([{"request": record["request"]} for record in clocked()], None, None, "undated log", "1970"),
        (in_dialect(clocked(), "gemini"), None, None, "the clock changed", "unknown"),
        ([with_usage(r, 3_000, 0) for r in clocked()], None, None, "reported: 0%", "unknown"),
    ],
)
def test_each_kind_of_log_gets_a_fitting_card_and_postmortem(tmp_path, log, rules, index, said, unsaid):
    analysis = analyze(tmp_path, log, rules)
    page, _, card = exported(analysis, tmp_path, ".md", index=index, daily_requests=500)
    words = "\n".join(texts(card))
    assert said in words
    assert unsaid not in words
    assert "None" not in page


def test_a_log_with_only_usage(tmp_path):
    def call(at, read):
        response = with_usage({}, 9_000 + 500 * at, read)["response"] | {"model": "claude-sonnet-4-5"}
        return Exchange(origin=f"log:{at}", response=response, time=1_790_000_000 + 20 * at, session="a")

    words = card_words(Analysis([call(0, 0), call(1, 8_995), call(2, 0)]), tmp_path)
    assert "The log has only its usage." in words
    assert "prefixscope record" in words


@pytest.mark.parametrize("name", SAMPLES)
def test_no_sample_has_text_cut_short(tmp_path, name):
    assert "…" not in card_words(prefixscope.analyze(sample_path(name)), tmp_path, daily_requests=100_000)


def test_only_samples_are_called_synthetic(tmp_path):
    assert "demo.jsonl (synthetic)" in card_words(prefixscope.analyze(sample_path("demo")), tmp_path)
    assert "synthetic" not in card_words(analyze(tmp_path, clocked()), tmp_path)
