import pytest

from tests.builders import (
    CLAUDE,
    MARK,
    START,
    analyze,
    as_chat,
    body,
    causes,
    conversation,
    history,
    prose,
    records,
    tool,
    without_markers,
)

LONG = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}


def reads(analysis):
    return [call.read for call in analysis.as_sent.calls]


def written_so_far(analysis, index):
    call = analysis.as_sent.calls[index]
    return call.read + call.write


def test_each_turn_reads_what_the_one_before_wrote(tmp_path):
    analysis = analyze(tmp_path, conversation())
    assert reads(analysis) == [0, *(written_so_far(analysis, at) for at in range(4))]


def test_without_markers_nothing_is_stored_and_one_at_the_top_level_is_enough(tmp_path):
    bare = without_markers(conversation())
    assert reads(analyze(tmp_path, bare)) == [0] * 5
    automatic = [record | {"request": record["request"] | MARK} for record in bare]
    assert reads(analyze(tmp_path, automatic)) == reads(analyze(tmp_path, conversation()))


@pytest.mark.parametrize(("added", "found"), [(19, True), (20, False)])
def test_a_marker_looks_back_twenty_positions(tmp_path, added, found):
    later = history(0) + [
        {"role": ("assistant", "user")[at % 2], "content": [{"type": "text", "text": f"m{at}"}]} for at in range(added)
    ]
    analysis = analyze(tmp_path, records([body(0), body(0, messages=later)]))
    assert (reads(analysis)[1] == written_so_far(analysis, 0)) is found
    assert causes(analysis) == ([] if found else ["lookback_exceeded"])


def test_adjacent_tool_calls_and_results_are_one_position_each(tmp_path):
    calls = [{"type": "tool_use", "id": f"c{at}", "name": "find", "input": {}} for at in range(30)]
    results = [{"type": "tool_result", "tool_use_id": call["id"], "content": "ok"} for call in calls]
    later = [*history(0), {"role": "assistant", "content": calls}, {"role": "user", "content": results}]
    assert analyze(tmp_path, records([body(0), body(0, messages=later)])).healthy


@pytest.mark.parametrize(
    ("model", "cached"),
    [(CLAUDE, True), ("claude-opus-4-5", False), ("claude-haiku-4-5", False), ("claude-opus-5", True)],
)
def test_the_minimum_is_the_models(tmp_path, model, cached):
    analysis = analyze(tmp_path, conversation(2, model=model))
    assert (reads(analysis)[1] > 0, causes(analysis)) == (cached, [] if cached else ["below_minimum"])


def test_a_read_renews_the_lifetime(tmp_path):
    assert analyze(tmp_path, records([body(0)] * 4, gap=290)).healthy
    assert causes(analyze(tmp_path, records([body(0)] * 2, gap=310))) == ["expired"]


def test_mixed_lifetimes_are_billed_and_expire_apart(tmp_path):
    bodies = [body(turn) for turn in range(2)]
    for request in bodies:
        request["system"][0] |= LONG
    first, second = analyze(tmp_path, records(bodies, gap=1_000)).as_sent.calls
    assert 0 < first.write_long < first.write
    assert (second.read, second.write_long) == (first.write_long, 0)


def test_an_entry_is_readable_once_the_writers_reply_has_begun(tmp_path):
    log = [
        {"timestamp": START + at, "ttft_ms": 1500, "session": f"w{at}", "request": body(0, f"w{at}")} for at in range(3)
    ]
    analysis = analyze(tmp_path, log)
    assert (reads(analysis)[1], causes(analysis, 1), causes(analysis, 2)) == (0, ["concurrent_write"], [])


@pytest.mark.parametrize(
    ("fields", "keeps_system"),
    [
        ({"tool_choice": {"type": "any"}}, True),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, True),
        ({"speed": "fast"}, False),
    ],
)
def test_a_parameter_invalidates_its_level(tmp_path, fields, keeps_system):
    analysis = analyze(tmp_path, records([body(0), body(1), body(2, **fields)]))
    assert causes(analysis) == ["parameter_changed"]
    assert (0 < reads(analysis)[2] < reads(analysis)[1]) is keeps_system


def test_defaults_and_sampling_change_nothing(tmp_path):
    stated = {"tool_choice": {"type": "auto"}, "output_config": {"effort": "high"}, "temperature": 0.3, "max_tokens": 7}
    assert analyze(tmp_path, records([body(0), body(1, **stated)])).healthy


@pytest.mark.parametrize(("model", "expected"), [(CLAUDE, ["reasoning_dropped"]), ("claude-sonnet-4-6", [])])
def test_older_models_strip_thinking_at_a_new_question(tmp_path, model, expected):
    messages = history(1)
    messages[1]["content"].insert(0, {"type": "thinking", "thinking": prose(200, "t"), "signature": "s"})
    answered = [
        *messages,
        {"role": "assistant", "content": "Done."},
        {"role": "user", "content": [{"type": "text", "text": "More?"}]},
    ]
    log = records([body(0, model=model, messages=messages), body(0, model=model, messages=answered)])
    assert causes(analyze(tmp_path, log)) == expected


def test_deferred_tools_are_outside_the_prefix(tmp_path):
    later = body(1)
    later["tools"].insert(0, tool("rare") | {"defer_loading": True})
    assert analyze(tmp_path, records([body(0), later])).healthy


@pytest.mark.parametrize(
    ("url", "first", "healthy"),
    [
        ("https://api.anthropic.com/v1/messages", True, True),
        ("https://api.anthropic.com/v1/messages", False, False),
        ("https://gateway.example/v1/messages", True, False),
    ],
)
def test_the_billing_block_counts_unless_anthropic_gets_it_first(tmp_path, url, first, healthy):
    log = conversation()
    for at, record in enumerate(log):
        system = record["request"]["system"]
        system.insert(0, {"type": "text", "text": f"x-anthropic-billing-header: cch={at}ab;"})
        system[:0] = [] if first else [{"type": "text", "text": "Gateway."}]
    assert analyze(tmp_path, [record | {"url": url} for record in log]).healthy is healthy


def test_gpt_5_6_pays_a_write_for_each_new_question_unless_the_fixed_part_is_marked(tmp_path):
    log = [{"session": name, "request": as_chat(body(0, name), "gpt-5.6-sol")} for name in "abc"]
    analysis = analyze(tmp_path, log)
    assert (reads(analysis), causes(analysis)) == ([0, 0, 0], ["breakpoint_misplaced"])
    assert all(call.write > 1_500 for call in analysis.as_sent.calls)
    assert analysis.simulate(analysis.findings[0].fix).calls[-1].read > 1_500


def test_gpt_5_6_in_explicit_mode_caches_nothing_unmarked(tmp_path):
    options = {"prompt_cache_options": {"mode": "explicit"}}
    analysis = analyze(tmp_path, records([as_chat(body(turn), "gpt-5.6-sol") | options for turn in range(2)]))
    assert (analysis.predicted.write, causes(analysis)) == (0, ["no_breakpoint"])
