"""The twelve lessons that ship."""

from functools import cache
from string import Formatter

import pytest

from prefixscope import analyze
from prefixscope.whatif.plan import parse_edits
from prefixscope.workshop.debrief import remarks, terms, unexplained_saving
from prefixscope.workshop.exercise import Exercise
from prefixscope.workshop.goals import judge
from prefixscope.workshop.loading import find_lesson, name_of, shipped_lessons
from prefixscope.workshop.measures import first_token_seconds, losses, lost_tokens
from prefixscope.workshop.phrases import Phrase

LESSONS = shipped_lessons()
NAMES = [name_of(lesson) for lesson in LESSONS]
WITH_GOAL = [name for name in NAMES if name != "healthy"]


@cache
def exercise(name):
    return Exercise(find_lesson(name, LESSONS))


def run(name, edits=None):
    return exercise(name).analysis.simulate(parse_edits(edits or exercise(name).outline.goal.solution))


def costs(name):
    return [bill.totals.cost for bill in exercise(name).bills]


def test_there_are_twelve_in_both_languages():
    assert [lesson.number for lesson in LESSONS] == list(range(1, 13))
    assert all(lesson.outline.en and lesson.outline.zh for lesson in LESSONS)


@pytest.mark.parametrize("name", WITH_GOAL)
def test_the_start_fails_the_solution_passes_and_each_wrong_fix_fails(name):
    start, solution, *wrong = exercise(name).trials()
    assert not start.outcome.met
    assert solution.outcome.met
    assert wrong
    assert [trial.edits for trial in wrong if trial.outcome.met] == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("clock", "volatile_value"),
        ("midnight", "volatile_value"),
        ("tool-order", "tools_reordered"),
        ("agent-list", "tools_changed"),
        ("quiet-service", "expired"),
        ("one-word", "volatile_value"),
        ("phases", "tools_changed"),
        ("boundary", "volatile_value"),
        ("sub-agent", "system_edited"),
        ("compaction", "history_edited"),
        ("router", "model_changed"),
    ],
)
def test_the_file_opens_as_a_log_with_the_fault_that_it_teaches(name, cause):
    assert cause in [finding.cause for finding in analyze(exercise(name).lesson.path).findings]


@pytest.mark.parametrize("name", WITH_GOAL)
def test_the_arithmetic_gives_the_waste_and_any_gap_to_the_saving_has_a_reason(name):
    analysis, solved = exercise(name).analysis, run(name)
    sent = terms(analysis.as_sent)
    assert sum(term.tokens * term.requests for term in sent) == pytest.approx(analysis.wasted_tokens)
    assert sum(term.cost for term in sent) == pytest.approx(analysis.wasted_cost)
    said = [phrase.name for phrase in remarks(solved)]
    assert (abs(unexplained_saving(solved)) >= 5e-5) == any(name.startswith("because_") for name in said)


@pytest.mark.parametrize(
    ("edits", "reason"),
    [
        ("--freeze time", "--freeze"),
        ("--round time:day", "--round"),
        ("--move time:turn --edit policy:Refunds=>", "--edit"),
        ("--move time:turn --append-only", "other_edit"),
        ("--move time:turn --move tools:system-end", "impossible"),
    ],
)
def test_good_figures_do_not_count_when_they_come_from_cheating(edits, reason):
    outcome = judge(exercise("clock").outline.goal, run("clock", edits))
    assert all(check.passed for check in outcome.checks)
    assert not outcome.met
    assert outcome.refusal.name == reason


def test_the_clock_is_scaled_by_conversations_and_priced_with_the_write_surcharge():
    clock = exercise("clock")
    assert clock.daily_requests == 100_000 * 54 // 5
    (term,) = terms(clock.analysis.as_sent)
    assert (term.prices.ordinary, term.prices.miss, term.prices.hit) == pytest.approx((3, 3.75, 0.3))
    assert first_token_seconds(run("clock"), 5_000) < first_token_seconds(clock.analysis.as_sent, 5_000) / 10


def test_a_rounded_clock_breaks_only_at_midnight_and_a_moved_one_never():
    sent, rounded, moved = exercise("midnight").bills
    midnight = exercise("midnight").outline.goal.across
    assert 0 < lost_tokens(rounded, midnight) == lost_tokens(rounded)
    assert lost_tokens(sent, midnight) < lost_tokens(sent) / 10
    assert lost_tokens(moved) == 0
    assert run("clock", "--round time:day").totals.cost < run("clock").totals.cost  # at other times of day


def test_an_expiring_cache_costs_more_than_none():
    expiring, none, lasting = costs("quiet-service")
    assert lasting < none < expiring


def test_twenty_healthy_turns_give_about_ninety_percent():
    analysis = exercise("healthy").analysis
    assert (len(analysis.verdicts), losses(analysis.as_sent)) == (20, [])
    assert 0.9 < analysis.predicted.hit_rate < 0.94


def test_a_later_fix_saves_nothing_while_the_earlier_break_stands():
    sent, later_only, both = costs("one-word")
    assert both < sent <= later_only


def test_mounting_all_tools_sends_more_and_costs_less():
    mounted = run("phases")
    assert mounted.totals.input > mounted.as_sent.totals.input
    assert mounted.saving > 0


def test_three_switches_make_eight_prefixes():
    assert len({prompt.opening for prompt in exercise("boundary").analysis.as_sent.prompts}) == 8


def test_a_frozen_summary_is_cheapest_and_a_window_dearest():
    rewritten, window, everything, frozen = costs("compaction")
    assert frozen < everything < rewritten < window


def test_the_router_pays_more_than_either_model_alone():
    routed, large, small = costs("router")
    assert small < large < routed


def test_phrases_have_the_same_figures_in_both_languages():
    for name, texts in Phrase.TABLE.items():
        english, chinese = ({field for _, field, _, _ in Formatter().parse(text) if field} for text in texts)
        assert english == chinese, name
