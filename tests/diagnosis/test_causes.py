import copy
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import prefixscope
from prefixscope.prompts.tokens import O200k
from tests.builders import (
    DIALECTS,
    START,
    analyze,
    body,
    causes,
    clock,
    clocked,
    conversation,
    history,
    in_dialect,
    prose,
    records,
    system_text,
    tool,
    troubled,
    without_markers,
)


def edit_system(request):
    request["system"][0]["text"] = system_text(persona="cheerful")


def reorder_keys(request):
    schema = request["tools"][1]["input_schema"]
    request["tools"][1]["input_schema"] = dict(reversed(schema.items()))


def reorder_call_keys(request):
    call = request["messages"][1]["content"][0]
    call["input"] = dict(reversed(call["input"].items()))


def add_a_space(request):
    request["messages"][0]["content"][0]["text"] += " "


def summarise(request):
    request["messages"][:-2] = [{"role": "user", "content": f"Summary of the conversation so far: {prose(40)}"}]


CHANGES = {
    "system_edited": edit_system,
    "tools_reordered": lambda request: request["tools"].reverse(),
    "tools_changed": lambda request: request["tools"].insert(1, tool("extra")),
    "tools_changed ": lambda request: request["tools"].pop(0),
    "key_order": reorder_keys,
    "key_order ": reorder_call_keys,
    "history_edited": add_a_space,
    "history_edited ": lambda request: request["messages"][2]["content"][0].update(content="[removed]"),
    "history_trimmed": lambda request: request["messages"].__delitem__(slice(1, 3)),
    "history_trimmed ": summarise,
    "model_changed": lambda request: request.update(model="claude-sonnet-4-6"),
}


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("cause", CHANGES)
def test_each_change_is_named_with_or_without_session_ids(tmp_path, cause, with_ids):
    log = [record | ({} if with_ids else {"session": None}) for record in conversation()]
    CHANGES[cause](log[-1]["request"])
    analysis = analyze(tmp_path, log)
    assert [causes(analysis, at) for at in range(5)] == [["cold_start"], [], [], [], [cause.strip()]]
    assert (analysis.verdicts[-1].compared.request.number, len(analysis.sessions)) == (4, 1)
    assert analysis.findings[0].wasted_tokens == analysis.wasted_tokens > 0
    assert analysis.simulate(analysis.findings[0].fix).totals.read > analysis.predicted.read


def test_a_compaction_is_expected_and_leaves_the_log_healthy(tmp_path):
    log = conversation()
    summarise(log[-1]["request"])
    analysis = analyze(tmp_path, log)
    assert analysis.healthy and analysis.findings[0].expected


@pytest.mark.parametrize("note", ["<reminder>\n{}\n</reminder>", "Reminder: {}"])
@pytest.mark.parametrize("varies", [True, False])
def test_context_that_follows_the_newest_turn(tmp_path, note, varies):
    bodies = []
    for turn in range(4):
        messages = history(turn)
        messages[-1]["content"].append({"type": "text", "text": note.format(prose(50, turn * varies))})
        bodies.append(body(turn, messages=messages))
    analysis = analyze(tmp_path, records(bodies))
    assert [causes(analysis, at) for at in (1, 2, 3)] == [["context_moved"]] * 3
    assert analysis.simulate(analysis.findings[0].fix).totals.hit_rate > analysis.predicted.hit_rate + 0.05


def test_causes_stack_in_prompt_order_and_share_the_waste(tmp_path):
    log = clocked()
    log[-1]["request"]["tools"].reverse()
    log[-1]["timestamp"] += 900
    analysis = analyze(tmp_path, log)
    last = analysis.verdicts[-1]
    assert causes(analysis) == ["tools_reordered", "volatile_value", "expired"]
    assert all(blame.tokens > 0 for blame in last.blames)
    assert sum(blame.tokens for blame in last.blames) == last.wasted_tokens


def test_markers_that_are_missing_or_misplaced(tmp_path):
    assert causes(analyze(tmp_path, without_markers(conversation()))) == ["no_breakpoint"]
    log = conversation()
    for record in log:
        record["request"]["messages"] = without_markers(record["request"]["messages"])
    assert causes(analyze(tmp_path, log)) == ["breakpoint_misplaced"]


def test_a_value_that_differs_between_sessions(tmp_path):
    log = [{"session": f"s{at}", "request": body(0, f"s{at}", f"Customer: C-{at}71")} for at in range(4)]
    analysis = analyze(tmp_path, log)
    assert (causes(analysis), analysis.findings[0].section) == (["volatile_value"], "customer")


def test_interleaved_conversations_and_side_calls_raise_no_alarm(tmp_path):
    title = {"model": "claude-haiku-4-5", "messages": [{"role": "user", "content": "quota"}]}
    log = [request for turn in range(4) for request in (body(turn, "a"), title, body(turn, "b"))]
    analysis = analyze(tmp_path, log)
    assert analysis.findings == []
    assert [verdict.compared.request.number for verdict in analysis.verdicts[9:]] == [7, 8, 9]
    assert (analysis.sessions, len(analysis.side_calls)) == (["chat-1", "side calls", "chat-2"], 4)


def test_conversations_that_open_with_the_same_words_stay_apart(tmp_path):
    def turn(number, name):
        return body(0, messages=history(0) + history(number, name)[1:])

    analysis = analyze(tmp_path, [turn(number, name) for number in range(3) for name in "xy"])
    assert (analysis.healthy, len(analysis.sessions)) == (True, 2)


def with_usage(tmp_path, log, reads):
    calls = analyze(tmp_path, log).as_sent.calls
    totals = [round(call.total * 1.3) for call in calls]
    usages = [
        {"input_tokens": 3, "cache_read_input_tokens": read, "cache_creation_input_tokens": total - 3 - read}
        for total, read in zip(totals, reads([0, *(total - 3 for total in totals[:-1])]), strict=True)
    ]
    return [record | {"response": {"usage": usage}} for record, usage in zip(log, usages, strict=True)], totals


def test_reported_totals_calibrate_and_reported_reads_decide_the_waste(tmp_path):
    log, totals = with_usage(tmp_path, conversation(), lambda reads: [*reads[:-1], 0])
    analysis = analyze(tmp_path, log)
    assert [call.total for call in analysis.as_sent.calls] == totals
    assert [call.read for call in analysis.as_sent.calls[1:]] == [total - 3 for total in totals[:-1]]
    assert (causes(analysis), analysis.wasted_tokens, analysis.agreeing) == (["unexplained"], totals[-2] - 3, 4)
    assert analysis.findings[0].fix == ()


def test_a_prediction_never_looks_at_the_reported_read(tmp_path):
    logs = [with_usage(tmp_path, clocked(), reads)[0] for reads in (lambda reads: reads, lambda reads: [0] * 5)]
    assert analyze(tmp_path, logs[0]).predicted == analyze(tmp_path, logs[1]).predicted


def test_a_log_with_usage_only_prices_each_fall_and_can_try_a_lifetime(tmp_path):
    def record(time, total, read):
        usage = {"input_tokens": 3, "cache_read_input_tokens": read, "cache_creation_input_tokens": total - 3 - read}
        return {"timestamp": START + time, "session": "a", "response": {"model": "claude-sonnet-4-5", "usage": usage}}

    log = [
        record(0, 20_000, 0),
        record(9, 21_000, 19_997),
        record(900, 22_000, 0),
        record(910, 23_000, 21_997),
        record(920, 24_000, 9_000),
    ]
    analysis = analyze(tmp_path, log)
    assert [causes(analysis, at) for at in range(1, 5)] == [[], ["expired"], [], ["prompt_not_logged"]]
    assert all(finding.wasted_cost > 0 for finding in analysis.findings)
    assert analysis.simulate(["--lifetime", "1h"]).calls[2].read == 20_997
    assert all(verdict.divergence is None for verdict in analysis.verdicts)


@given(st.integers(0, 999), st.sampled_from(list(DIALECTS)), st.sampled_from([None, "ideal", "vllm"]))
def test_the_states_sum_to_the_input_and_the_findings_to_the_waste(tmp_path, seed, dialect, rules):
    analysis = analyze(tmp_path, in_dialect(troubled(seed), dialect), rules)
    for run in (analysis.as_sent, analysis.simulate(["--move", "time:turn"])):
        for verdict in map(run.verdict, range(8)):
            assert sum(verdict.states) == verdict.call.total and min(verdict.states) >= 0
            assert verdict.wasted_tokens <= verdict.states.missed + verdict.states.wasted_tail
    assert sum(finding.wasted_tokens for finding in analysis.findings) == analysis.wasted_tokens


@given(st.integers(0, 10_000))
def test_the_reported_divergence_is_where_the_token_lists_first_differ(tmp_path, seed):
    rng, tokenizer = random.Random(seed), O200k()
    messages = [
        {"role": role, "content": f"{clock(0)}. {prose(60, role)}"} for role in ("system", "user", "assistant", "user")
    ]
    changed = copy.deepcopy(messages)
    message = rng.choice(changed)
    at = rng.randrange(len(message["content"]))
    message["content"] = message["content"][:at] + rng.choice(["X", " ", "\n", "中", "é"]) + message["content"][at:]
    old, new = (
        [t for m in side for t in (*tokenizer.frame(m["role"]), *tokenizer.encode(m["content"]))]
        for side in (messages, changed)
    )
    naive = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(old))
    log = records([{"model": "gpt-4o", "messages": side} for side in (messages, changed)])
    assert analyze(tmp_path, log).as_sent.verdict(1, 0).divergence.token == naive


def test_the_public_cases_get_their_known_causes(shared_data):
    import json

    for name, expected in json.loads((shared_data / "cases" / "expected.json").read_text()).items():
        analysis = prefixscope.analyze(shared_data / "cases" / f"{name}.jsonl")
        assert (causes(analysis) if expected else analysis.findings) == expected, name


def test_the_real_claude_code_session_has_one_break_and_one_compaction(shared_data):
    analysis = prefixscope.analyze(shared_data / "formats" / "claude-trace")
    main = [at for at in range(64) if at not in analysis.side_calls]
    assert len(main) == 17
    assert [causes(analysis, at) for at in main[1:13] + main[15:]] == [[]] * 14
    assert (causes(analysis, main[13])[0], analysis.costliest) == ("tools_changed", main[13])
    assert analysis.verdicts[main[14]].blames[0].expected


def test_the_real_codex_session_has_only_misses_on_the_providers_side(shared_data):
    analysis = prefixscope.analyze(shared_data / "formats" / "claude-tap" / "codex-websocket-session.jsonl")
    assert [(finding.cause, finding.numbers) for finding in analysis.findings] == [("unexplained", [2, 6, 10])]
