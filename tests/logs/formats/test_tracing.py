"""Gateways and tracing tools: LiteLLM, OpenTelemetry and Langfuse."""

import json

import pytest

from prefixscope.logs.exchange import Loss
from prefixscope.prompts.usage import Usage
from tests.logs import builders as b
from tests.logs.builders import READS, body, genai_attributes, generation, read_data, reads, request, span, span_batch


def test_litellm_restores_the_anthropic_request(tmp_path):
    _, call = read_data(tmp_path, b.litellm())[0]
    assert (body(call), call.url, call.session, call.lost) == (request(1), "https://api.anthropic.com", "s", set())


def test_litellm_leaves_out_what_was_not_a_billed_call(tmp_path):
    first, second = b.litellm()
    log = [first | {"status": "failure"}, first | {"cache_hit": True}, first | {"call_type": "aembedding"}, second]
    calls, skipped = read_data(tmp_path, log)
    assert (reads(calls), len(skipped)) == ([1500], 2)


def test_spend_logs_state_what_they_lost(tmp_path):
    cut = request(1) | {"system": "A... (litellm_truncated skipped 9000 chars) ...Z"}
    last_turn = {"model": b.MODEL, "messages": b.HISTORY[-1:]}
    rows = [b.litellm_row(1) | {"id": n, "proxy_server_request": kept} for n, kept in enumerate([cut, last_turn, {}])]
    calls, _ = read_data(tmp_path, rows)
    assert (body(calls[0]), calls[0].lost) == (cut, {Loss.TEXT, Loss.KEY_ORDER})
    assert (calls[1].body, calls[2].body, reads(calls)) == (None, None, [1500] * 3)


def test_genai_messages_become_chat_messages(tmp_path):
    messages = [
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "track", "arguments": {"n": 1}}]},
        {"role": "user", "parts": [{"type": "tool_call_response", "id": "c", "response": "Graz"}]},
    ]
    attributes = genai_attributes(0) | {"gen_ai.input.messages": json.dumps(messages)}
    [call], _ = read_data(tmp_path, [span_batch(span(0, attributes))])
    system, asked, answered = body(call)["messages"]
    assert system == {"role": "system", "content": [{"type": "text", "text": b.SYSTEM}]}
    assert asked["tool_calls"] == [
        {"id": "c", "type": "function", "function": {"name": "track", "arguments": '{"n":1}'}}
    ]
    assert answered == {"role": "tool", "tool_call_id": "c", "content": [{"type": "text", "text": "Graz"}]}
    assert call.lost == {Loss.MARKERS, Loss.KEY_ORDER, Loss.TOOLS}


def test_numbered_attributes_sort_as_numbers_and_need_to_be_whole(tmp_path):
    attributes = {f"llm.input_messages.{n}.message.content": f"m{n}" for n in sorted(range(12), key=str)}
    attributes |= {"openinference.span.kind": "LLM", "llm.token_count.prompt": 30}
    log = [span_batch(span(0, attributes), span(1, attributes, droppedAttributesCount=3))]
    whole, cut = read_data(tmp_path, log)[0]
    assert [message["content"][0]["text"] for message in body(whole)["messages"]] == [f"m{n}" for n in range(12)]
    assert (cut.body, cut.usage) == (None, Usage(30))


def test_nested_spans_of_one_call_count_once(tmp_path):
    outer, inner = span(0, genai_attributes(1)), span(1, genai_attributes(1), parentSpanId="s0")
    for log in (
        [span_batch(outer, inner)],
        [span_batch(inner), span_batch(outer)],
        [span_batch(outer), span_batch(inner)],
    ):
        calls, skipped = read_data(tmp_path, log)
        assert (reads(calls), len(skipped)) == ([1500], 1)


@pytest.mark.parametrize(
    "details",
    [
        {"input": 1600, "input_cached_tokens": 1500, "output": 9, "total": 1609},
        {"input": 100, "input_cache_read": 1500, "output": 9, "total": 1609},
        {"input": 100, "cache_read_input_tokens": 1500, "output": 9, "total": 109},
        {"input": 100, "input_cache_read": 1500, "output": 9},
    ],
)
def test_langfuse_input_with_and_without_cached_tokens(tmp_path, details):
    [call], _ = read_data(tmp_path, [generation(1) | {"usageDetails": details}])
    assert call.usage == Usage(1600, read=1500, output=9)


def test_langfuse_containers(tmp_path):
    rows = [generation(0), generation(1)]
    names = {
        "traceId": "trace_id",
        "startTime": "start_time",
        "usageDetails": "usage_details",
        "model": "provided_model_name",
    }
    blob = [{names.get(key, key): value for key, value in row.items()} for row in rows]
    for log in (rows, blob, [{"data": rows, "meta": {}}], b.table(rows)):
        calls, _ = read_data(tmp_path, log)
        assert (reads(calls), calls[1].model, len(body(calls[1])["messages"])) == (READS, b.MODEL, 4)


def test_langfuse_inputs_that_mislead(tmp_path):
    definition = {"type": "function", "function": {"name": "track"}}
    langchain = [{"role": "system", "content": b.SYSTEM}, {"role": "tool", "content": definition}]
    log = [generation(0) | {"input": langchain}, generation(1) | {"input": b.HISTORY[-1:]}]
    with_tools, newest_only = read_data(tmp_path, log)[0]
    assert (body(with_tools)["tools"], len(body(with_tools)["messages"])) == ([definition], 1)
    assert newest_only.body is None
