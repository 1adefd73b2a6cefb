import base64
import json
import struct

import pytest

from prefixscope.dialects.streams import assemble

ANTHROPIC = [
    {"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 4, "output_tokens": 1}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Gr\u2028"}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "az"}},
    {"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "id": "t", "input": {}}},
    {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": '{"n"'}},
    {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": ": 1}"}},
    {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use"},
        "usage": {"input_tokens": None, "output_tokens": 9},
    },
]
MESSAGE = {
    "id": "m",
    "stop_reason": "tool_use",
    "content": [{"type": "text", "text": "Gr\u2028az"}, {"type": "tool_use", "id": "t", "input": {"n": 1}}],
    "usage": {"input_tokens": 4, "output_tokens": 9},
}


def sse(events, end="\n\n"):
    return "".join(f"data: {json.dumps(event, ensure_ascii=False)}{end}" for event in events)


def frame(kind, payload):
    headers = b"\x0b:event-type\x07" + struct.pack(">H", len(kind)) + kind.encode()
    rest = headers + json.dumps(payload).encode() + bytes(4)
    return struct.pack(">III", 12 + len(rest), len(headers), 0) + rest


def chunks(events):
    return b"".join(frame("chunk", {"bytes": base64.b64encode(json.dumps(e).encode()).decode()}) for e in events)


@pytest.mark.parametrize(
    "stream",
    [
        *(ANTHROPIC, [{"event": event["type"], "data": event} for event in ANTHROPIC], chunks(ANTHROPIC)),
        *(
            sse(ANTHROPIC),
            sse(ANTHROPIC, "\r\n\r\n").encode(),
            sse(ANTHROPIC, "\n"),
            f': ping\n\n{sse(ANTHROPIC)}data: {{"to',
        ),
    ],
    ids=range(7),
)
def test_anthropic_in_every_transport(stream):
    assert assemble(stream) == MESSAGE


def test_the_given_events_are_not_changed():
    events = json.loads(json.dumps(ANTHROPIC))
    assemble(events)
    assert events == ANTHROPIC


def test_chat_completions():
    deltas = [
        {"role": "assistant", "content": "Gr"},
        {"content": "az", "tool_calls": [{"index": 0, "id": "t", "function": {"name": "f", "arguments": "{"}}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": "}"}}]},
    ]
    events = [{"id": "c", "choices": [{"index": 0, "delta": delta}], "usage": None} for delta in deltas]
    events.append({"choices": [], "usage": {"prompt_tokens": 7}, "timings": {"cache_n": 3}})
    message = {
        "role": "assistant",
        "content": "Graz",
        "tool_calls": [{"id": "t", "function": {"name": "f", "arguments": "{}"}}],
    }
    expected = events[-1] | {"id": "c", "choices": [{"index": 0, "message": message}]}
    assert assemble(sse(events) + "data: [DONE]\n\n") == expected


def test_plain_completions():
    assert assemble([{"choices": [{"text": "Gr"}]}, {"choices": [{"text": "az"}]}])["choices"][0]["text"] == "Graz"
    events = [{"completion": "Gr"}, {"completion": "az", "amazon-bedrock-invocationMetrics": {"inputTokenCount": 7}}]
    assert assemble(chunks(events)) == {"completion": "Graz", "usage": {"inputTokens": 7}}
    events = [{"content": "Gr", "stop": False}, {"content": "az", "stop": True, "timings": {"cache_n": 3}}]
    assert assemble(sse(events)) == {"content": "Graz", "stop": True, "timings": {"cache_n": 3}}


def test_responses_with_output_left_out_of_the_last_event():
    events = [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "output_index": 0, "item": {"type": "message"}},
        {"type": "response.completed", "response": {"id": "r", "output": [], "usage": {"input_tokens": 7}}},
    ]
    assert assemble(sse(events)) == {"id": "r", "output": [{"type": "message"}], "usage": {"input_tokens": 7}}


def test_gemini():
    parts = [{"text": "Hm", "thought": True}, {"text": "Gr"}, {"text": "az"}, {"functionCall": {"name": "f"}}]
    events = [
        {"candidates": [{"content": {"parts": [part]}}], "usageMetadata": {"n": n}} for n, part in enumerate(parts)
    ]
    response = assemble(events)
    assert response["candidates"][0]["content"]["parts"] == [parts[0], {"text": "Graz"}, parts[3]]
    assert response["usageMetadata"] == {"n": 3}


def test_bedrock_converse():
    frames = [
        frame("messageStart", {"role": "assistant"}),
        frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "Graz"}}),
        frame("contentBlockStart", {"contentBlockIndex": 1, "start": {"toolUse": {"name": "f"}}}),
        frame("contentBlockDelta", {"contentBlockIndex": 1, "delta": {"toolUse": {"input": '{"n": 1}'}}}),
        frame("metadata", {"usage": {"inputTokens": 7}, "p": "abc"}),
    ]
    content = [{"text": "Graz"}, {"toolUse": {"name": "f", "input": {"n": 1}}}]
    expected = {"output": {"message": {"role": "assistant", "content": content}}, "usage": {"inputTokens": 7}}
    assert assemble(b"".join(frames) + frames[0][:20]) == expected


def test_a_failed_stream_gives_its_error():
    error = {"type": "error", "error": {"type": "overloaded_error"}}
    assert assemble(sse([{"type": "ping"}, error])) == error
    assert assemble(sse([{"type": "response.created", "response": {"id": "r"}}, error]))["error"]
    assert assemble(sse([ANTHROPIC[0], error]))["usage"] == {"input_tokens": 4, "output_tokens": 1}


@pytest.mark.parametrize(
    "stream", ["", "<html>", b"\0" * 40, b"\xff", [], [1], [{"type": "message_start"}], "data: " + "[" * 9999]
)
def test_anything_else_is_none(stream):
    assert assemble(stream) is None
