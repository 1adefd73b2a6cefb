"""Formats that record HTTP traffic: claude-trace, HAR, claude-tap and VCR cassettes."""

import base64
import gzip
import json

import pytest
import yaml

from prefixscope.errors import InputError
from prefixscope.logs.exchange import Loss
from tests.logs import builders as b
from tests.logs.builders import READS, archive, body, har_entry, read_data, read_paths, reads, request

SOCKET_SENT = [
    {"type": "response.create", "model": "gpt-5", "input": []},
    {"type": "response.create", "model": "gpt-5", "input": [], "previous_response_id": "r0"},
]
SOCKET_RECEIVED = [
    {"type": "response.completed", "response": {"id": f"r{turn}", "created_at": 100 + turn, "usage": usage}}
    for turn, usage in enumerate({"input_tokens": 1600, "input_tokens_details": {"cached_tokens": n}} for n in READS)
]


def test_claude_trace_timings_and_unanswered_requests(tmp_path):
    first, second = b.claude_trace()
    [call], [skipped] = read_data(tmp_path, [first | {"response": None}, second])
    assert (call.ttft_ms, call.duration_ms, call.url, body(call)) == (1000, None, b.URL, request(1))
    assert skipped.reason == "the call got no response"


def test_har_keeps_model_calls_only(tmp_path):
    page = {"startedDateTime": b.stamp(0), "request": {"method": "GET", "url": "https://example.com/"}}
    chat = har_entry(0, text="{}")
    chat["request"] = {"url": "https://example.com/chat", "postData": {"text": '{"messages": ["Hi"]}'}}
    failed = har_entry(0) | {"response": {"status": 0, "content": {}}}
    [call], [skipped] = read_data(tmp_path, [archive(page, chat, failed, har_entry(1))])
    assert (call.session, call.ttft_ms, call.duration_ms, body(call)) == ("s", 500, 900, request(1))
    assert skipped.origin.endswith(":1#3")


def test_har_knows_a_call_by_its_body_whatever_the_method_says(tmp_path):
    entry = har_entry(1)
    entry["request"]["method"] = "POST."
    [call], skipped = read_data(tmp_path, [archive(entry)])
    assert (body(call), skipped) == (request(1), [])


def test_har_with_polly_chunks_and_no_request_body(tmp_path):
    packed = gzip.compress(json.dumps(b.response(1)).encode())
    chunks = [base64.b64encode(chunk).decode() for chunk in (packed[:10], packed[10:])]
    entry = har_entry(1, text=json.dumps(chunks), encoding="base64")
    del entry["request"]["postData"]
    [call], _ = read_data(tmp_path, [archive(entry)])
    assert (call.body, reads([call])) == (None, [1500])


def test_har_that_is_torn_joined_or_opens_unusually(tmp_path):
    calls, skipped = read_data(tmp_path, b.lines(*b.har())[:-100])
    assert (reads(calls), len(skipped)) == ([0], 1)
    assert reads(read_data(tmp_path, [archive(har_entry(0)), archive(har_entry(1))])[0]) == READS
    assert reads(read_data(tmp_path, [{"comment": ""} | b.har()[0]])[0]) == READS


def test_har_websocket(tmp_path):
    frames = [
        {"type": direction, "time": 50 + turn, "data": json.dumps(events[turn])}
        for turn in b.TURNS
        for direction, events in (("send", SOCKET_SENT), ("receive", SOCKET_RECEIVED))
    ]
    entry = {"startedDateTime": b.stamp(0), "request": {"method": "GET", "url": "wss://h/v1/responses"}}
    calls, _ = read_data(tmp_path, [archive(entry | {"_webSocketMessages": frames})])
    assert (reads(calls), [call.time for call in calls]) == (READS, [50, 51])
    assert [body(call) for call in calls] == SOCKET_SENT


def test_claude_tap_record_of_a_whole_socket(tmp_path):
    sent = {"path": "/v1/responses", "body": SOCKET_SENT[1], "ws_events": SOCKET_SENT}
    record = {"transport": "websocket", "request": sent, "response": {"status": 101, "ws_events": SOCKET_RECEIVED}}
    calls, _ = read_data(tmp_path, [record])
    assert (reads(calls), [call.time for call in calls]) == (READS, [100, 101])


def test_claude_tap_containers_hold_the_same_requests(tmp_path):
    database = b.tap_database(tmp_path / "traces #1.sqlite3")
    before = database.read_bytes()
    for calls, _ in (read_paths(database), read_data(tmp_path, b.claude_tap_bundle())):
        assert [body(call) for call in calls] == [request(0), request(1)]
    assert database.read_bytes() == before


def test_claude_tap_bundle_with_a_missing_blob(tmp_path):
    with pytest.raises(InputError, match="missing from the trace"):
        read_data(tmp_path, [b.claude_tap_bundle()[0] | {"blobs": {}}])


def test_yaml_cassettes_of_python_and_ruby(tmp_path):
    assert reads(read_data(tmp_path, b.yaml_cassette())[0]) == READS
    packed = gzip.compress(json.dumps(b.response(1)).encode())
    python = {"request": {"uri": b.URL, "parsed_body": request(1)}, "response": {"body": {"string": packed}}}
    [call], _ = read_data(tmp_path, yaml.safe_dump({"interactions": [python]}).encode())
    assert (reads([call]), body(call), call.lost) == ([1500], request(1), {Loss.KEY_ORDER})
    ruby = {
        "request": {"uri": b.URL, "body": {"string": json.dumps(request(1))}},
        "response": {"body": {"base64_string": base64.b64encode(packed).decode()}},
        "recorded_at": "Fri, 17 Apr 2026 14:32:08 GMT",
    }
    [call], _ = read_data(tmp_path, b"---\n" + yaml.safe_dump({"http_interactions": [ruby]}).encode())
    assert (reads([call]), call.time, call.lost) == ([1500], b.START, set())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("interactions: " + "[" * 300 + "]" * 300, "nested deeper"),
        ("interactions:\n- &a0 x\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "larger than"),
        ("interactions:\n- a\n b: [\n", "not valid YAML at line 3"),
        ("interactions:\n- !!python/object/apply:print [Hi]\n", "holds no model calls"),
    ],
    ids=["deep", "aliases", "broken", "tag"],
)
def test_yaml_that_cannot_be_loaded(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_data(tmp_path, text.encode())
