from datetime import UTC, datetime
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import prefixscope
from prefixscope import InputError
from prefixscope.samples import sample_path
from prefixscope.whatif import search
from prefixscope.whatif.outline import section_text
from prefixscope.whatif.plan import EDITS, load_plan, parse_edits, parse_plan, plan_text
from prefixscope.whatif.values import round_times
from tests.builders import (
    DIALECTS,
    MARK,
    analyze,
    body,
    clock,
    clocked,
    conversation,
    in_dialect,
    prose,
    records,
    tool,
    troubled,
    without_markers,
)


def run(analysis, edits):
    return analysis.simulate(parse_edits(edits))


def breaks(simulation):
    return [at for at in range(len(simulation.calls)) if simulation.verdict(at).is_break]


@given(st.integers(0, 99), st.sampled_from(list(DIALECTS)))
def test_an_empty_plan_and_a_move_to_the_same_place_change_nothing(tmp_path, seed, dialect):
    analysis = analyze(tmp_path, in_dialect(troubled(seed), dialect))
    for edits in ("", "--move persona:start", "--split policy:9"):
        assert (run(analysis, edits).totals, run(analysis, edits).saving) == (analysis.predicted, 0)


def test_in_the_demo_the_end_of_the_system_text_gains_less_than_the_turn():
    analysis = prefixscope.analyze(sample_path("demo"))
    at_end, in_turn = (run(analysis, f"--move time:{place}") for place in ("system-end", "turn"))
    assert analysis.predicted.hit_rate < 0.3 < at_end.totals.hit_rate < 0.7 < 0.85 < in_turn.totals.hit_rate
    assert "marker now stands in front of time" in at_end.notes[0]


def test_a_moved_section_stays_in_its_turn_and_is_sent_again_only_when_it_changes(tmp_path):
    analysis = analyze(tmp_path, records([body(turn, line=clock(turn // 2)) for turn in range(5)]))
    history = run(analysis, "--move time:turn").prompts[-1].history
    copies = [(at, node.block.text.strip()) for at, node in enumerate(history) if "Current time" in node.block.text]
    assert copies == [(1, clock(0)), (6, clock(1)), (11, clock(2))]


def test_moving_the_tools_is_marked_impossible_on_a_hosted_api_only(tmp_path):
    assert "Not possible" in run(analyze(tmp_path, clocked()), "--move tools:system-end").impossible
    assert "Not possible" in run(analyze(tmp_path, clocked()), "--move persona:before=tools").impossible
    assert run(analyze(tmp_path, clocked(), "ideal"), "--move tools:system-end").impossible is None


def test_across_midnight_a_rounded_clock_breaks_once_and_a_moved_one_never(tmp_path):
    start = datetime(2026, 9, 21, 23, 58, 10, tzinfo=UTC).timestamp()
    times = [start + 45 * turn for turn in range(6)]
    lines = [f"Current time: {datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC" for time in times]
    analysis = analyze(tmp_path, [{"timestamp": t, "request": body(at, line=lines[at])} for at, t in enumerate(times)])
    assert breaks(run(analysis, "--round time:day")) == [3]
    assert breaks(run(analysis, "--move time:turn")) == breaks(run(analysis, "--freeze time")) == []


@pytest.mark.parametrize(
    ("text", "minute", "hour", "day"),
    [
        ("Now: 2026-04-17T14:32:08.123Z", "Now: 2026-04-17T14:32Z", "Now: 2026-04-17T14:00Z", "Now: 2026-04-17"),
        ("2026-04-17 14:32:08+08:00.", "2026-04-17 14:32+08:00.", "2026-04-17 14:00+08:00.", "2026-04-17."),
        ("2026-04-17T14:32:08-05:00", "2026-04-17T14:32-05:00", "2026-04-17T14:00-05:00", "2026-04-17"),
        ("April 17, 2026 at 2:32:08 PM", "April 17, 2026 at 2:32 PM", "April 17, 2026 at 2:00 PM", "April 17, 2026"),
        ("4月17日14点32分08秒", "4月17日14点32分", "4月17日14点", "4月17日"),
        ("t=1776436328", "t=1776436320", "t=1776434400", "t=1776384000"),
    ],
)
def test_times_are_rounded_in_their_own_spelling(text, minute, hour, day):
    assert [round_times(text, unit) for unit in ("minute", "hour", "day")] == [minute, hour, day]


def test_changing_a_word_costs_one_break(tmp_path):
    edited = run(analyze(tmp_path, conversation()), "--edit 'persona@3:patient=>very calm'")
    assert (breaks(edited), edited.saving < 0) == ([2], True)
    assert "very calm" in section_text(edited.prompts[2], "persona")


def test_a_split_part_moves_alone(tmp_path):
    prompt = run(analyze(tmp_path, conversation(1)), "--split policy:4 --move policy.4:start").prompts[0]
    assert [piece.section for piece in prompt.opening.blocks[-1].pieces][::2] == ["policy.4", "persona"]
    assert section_text(prompt, "policy").count("\n") == 3


def test_tools_follow_a_list(tmp_path):
    ordered = run(analyze(tmp_path, conversation(1)), "--tool-order 'refund,<unlisted-tools>'")
    assert [each.name for each in ordered.prompts[0].opening.tools] == ["refund", "delegate", "find"]


def test_mounting_and_lifting_end_tool_breaks(tmp_path):
    def tools(turn):
        return [tool("delegate", f"{prose(80)}\n- agent {turn // 2}"), *[tool("late")] * (turn > 2)]

    analysis = analyze(tmp_path, records([body(turn, tools=tools(turn)) for turn in range(5)]))
    assert (breaks(analysis.as_sent), breaks(run(analysis, "--mount-tools"))) == ([2, 3, 4], [2, 4])
    fixed = run(analysis, "--lift delegate --mount-tools")
    assert breaks(fixed) == [] and "- agent 2" in fixed.prompts[-1].history[-1].block.text


def test_a_longer_lifetime_saves_only_where_the_gaps_need_it(tmp_path):
    bodies = [body(turn) for turn in range(5)]
    quiet, busy = (run(analyze(tmp_path, records(bodies, gap=gap)), "--lifetime 1h") for gap in (900, 20))
    assert quiet.saving > 0 > busy.saving


def test_a_sliding_window_may_save_or_cost(tmp_path):
    def windowed(turn):
        request = body(turn)
        del request["messages"][1 : max(1, len(request["messages"]) - 4)]
        return request

    analysis = analyze(tmp_path, records([windowed(turn) for turn in range(8)]))
    whole = run(analysis, "--append-only")
    assert whole.totals == analyze(tmp_path, conversation(8)).predicted
    assert whole.totals.input > analysis.predicted.input and whole.saving > 0


def test_pinning_the_model_counts_the_output_too(tmp_path):
    log = records([body(turn, model=("claude-sonnet-4-5", "claude-opus-4-1")[turn % 2]) for turn in range(4)])
    calls = analyze(tmp_path, log).as_sent.calls
    log = [
        r | {"response": {"usage": {"input_tokens": c.total, "output_tokens": 1_000}}}
        for r, c in zip(log, calls, strict=True)
    ]
    pinned = run(analysis := analyze(tmp_path, log), "--pin-model")
    assert pinned.saving == pytest.approx(analysis.predicted.cost - pinned.totals.cost + 2_000 * (75 - 15) / 1e6)


def test_a_sub_agent_with_its_parents_opening_reads_it(tmp_path):
    own = [{"type": "text", "text": "You review refunds. " + prose(200, "review")} | MARK]
    analysis = analyze(tmp_path, [body(0), body(1), body(0, "child", tools=[tool("refund")], system=own)])
    shared = run(analysis, "--share-opening")
    assert (analysis.as_sent.calls[2].read, shared.calls[2].read > 2_000) == (0, True)
    assert "You review refunds" in shared.prompts[2].history[-1].block.text


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ("--move tmie:turn", "no section is named 'tmie'; this log has .*time"),
        ("--move time:end", "the place is"),
        ("--move history:start", "history stays"),
        ("--tool-order 'fnd,<unlisted-tools>'", "unknown tools: 'fnd'"),
        ("--tool-order find", "must contain <unlisted-tools>"),
        ("--lift nope", "no tool is named"),
        ("--lifetime 12h", "choose from 5m, 1h"),
        ("--edit persona:absent=>x", "does not contain"),
        ("--split time:7", "fewer than 7 lines"),
        ("--mark tools --mark before=policy --mark previous-turn", "over 4 cache markers"),
        ("--sort-tool", "unknown edit"),
        ("--move", "takes SECTION:PLACE"),
    ],
)
def test_an_edit_that_does_not_fit_fails_loudly(tmp_path, edits, message):
    with pytest.raises(InputError, match=message):
        run(analyze(tmp_path, clocked()), edits)


def test_a_saved_plan_reads_back(tmp_path):
    plan = parse_edits("--move 时间+a:turn --sort-tools --edit 'persona@3:it'\"'\"'s \\ \"x\"=>😀\ny' --unmark all")
    (tmp_path / "plan.toml").write_text(plan_text(plan), "utf-8-sig")
    assert load_plan(tmp_path / "plan.toml") == plan


@given(
    st.lists(
        st.sampled_from([*EDITS, "edits", "version", "=", "[", "]", '"', "'", ",", " ", "\n", "1", ":", "a", "\\"]),
        max_size=14,
    )
)
def test_a_plan_file_can_raise_only_the_declared_error(tmp_path, parts):
    for text in ("".join(parts), f"edits = ['''{''.join(parts)}''']"):
        (tmp_path / "plan.toml").write_text(text)
        try:
            assert isinstance(load_plan(tmp_path / "plan.toml"), tuple)
        except InputError as error:
            assert "plan.toml" in str(error)


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_search_matches_the_exhaustive_one_and_keeps_all_information(tmp_path, monkeypatch, seed):
    log = without_markers(clocked(4)) if seed == 2 else troubled(seed)[:4]
    analysis = analyze(tmp_path, log)
    costs = []
    for picked in product(*search.choices(analysis.as_sent, analysis.findings)):
        try:
            costs.append(analysis.simulate(tuple(filter(None, picked))).totals.cost)
        except InputError:
            continue
    for budget in (10**9, 0):
        monkeypatch.setattr(search, "EXHAUSTIVE_REQUESTS", budget)
        best = analysis.simulate(analysis.best_plan())
        assert best.totals.cost == pytest.approx(min(costs))
        assert best.saving > 0 and not best.impossible and all(edit.keeps_information for edit in best.plan)


def test_a_healthy_log_has_an_empty_best_plan(tmp_path):
    assert analyze(tmp_path, conversation()).best_plan() == ()


@pytest.mark.parametrize("name", ["clock-behind-shuffle", "no-marker", "marker-on-system-only", "name-per-customer"])
def test_the_best_plan_lifts_the_public_cases(shared_data, name):
    analysis = prefixscope.analyze(shared_data / "cases" / f"{name}.jsonl")
    best = analysis.simulate(analysis.best_plan())
    assert best.totals.hit_rate >= analysis.predicted.hit_rate + 0.1 and best.saving > 0


def test_a_cancelled_simulation_leaves_nothing_half_done(tmp_path):
    analysis, plan = analyze(tmp_path, clocked()), parse_plan(["--move", "time:turn"])
    for reports_allowed in range(3):  # while moving, while appending, and while replaying
        with pytest.raises(IndexError):
            analysis.workbench.run(plan, ([None] * reports_allowed).pop)
        assert analysis.workbench.remembered(plan) is None
    assert analysis.simulate(plan).totals == analyze(tmp_path, clocked()).simulate(plan).totals


@pytest.mark.parametrize("bare", [0, 2, 4])
@pytest.mark.parametrize(
    "edit", ["--mount-tools", "--freeze time", "--freeze tools", "--move time:turn", "--append-only", "--share-opening"]
)
def test_no_edit_adds_text_to_a_request_that_has_only_usage(tmp_path, edit, bare):
    log = clocked()
    log[bare] |= {"request": None, "response": {"model": "claude-sonnet-4-5", "usage": {"input_tokens": 3_400}}}
    assert analyze(tmp_path, log).simulate(parse_edits(edit)).calls[bare].total == 3_400
