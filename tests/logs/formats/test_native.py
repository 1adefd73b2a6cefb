import json

import pytest

from tests.logs import builders as b
from tests.logs.builders import body, envelope, read_data, reads, request, response


def test_an_envelope_keeps_its_fields(tmp_path):
    more = {"session": 7, "service": "shop", "ttft_ms": 480, "duration_ms": "2100", "url": "https://me:pw@h/v1?key=k#f"}
    [call], _ = read_data(tmp_path, [envelope(1, **more)])
    assert (call.session, call.service, call.ttft_ms, call.duration_ms) == ("7", "shop", 480, 2100)
    assert (call.url, body(call), call.response) == ("https://h/v1", request(1), response(1))


def test_bare_bodies_mix_with_envelopes_and_batch_lines(tmp_path):
    log = [
        request(0),
        envelope(0),
        request(0) | {"timestamp": 5},
        {"request": json.dumps(request(0))},
        {"custom_id": "a", "url": "/v1/messages", "body": request(0)},
        {"custom_id": "b", "params": request(0)},
    ]
    calls, skipped = read_data(tmp_path, log)
    assert ([body(call) for call in calls], skipped) == ([request(0)] * 6, [])
    assert [call.time for call in calls[:3]] == [None, b.START, 5]


@pytest.mark.parametrize(
    "reply", [b.stream(1), [{"type": "message_start", "message": response(1)}], json.dumps(response(1))]
)
def test_a_response_may_be_a_stream_or_text(tmp_path, reply):
    assert reads(read_data(tmp_path, [envelope(1, response=reply)])[0]) == [1500]


@pytest.mark.parametrize(
    "line",
    [
        *({"response": response(1)}, response(1), {"model": b.MODEL, "usage": response(1)["usage"]}),
        {"request": {"model": b.MODEL}, "response": {"usage": response(1)["usage"]}},
    ],
)
def test_usage_without_a_prompt(tmp_path, line):
    [call], _ = read_data(tmp_path, [line])
    assert (call.body, reads([call]), call.model or call.response["model"]) == (None, [1500], b.MODEL)


def test_failed_calls_are_skipped_and_other_endpoints_passed_over(tmp_path):
    log = [
        envelope(0, status=429),
        envelope(0, response={"error": {"message": "private"}}),
        envelope(0, response=b.sse({"type": "error", "error": {}})),
        envelope(0, url=f"{b.URL}/count_tokens"),
        {"request": request(0), "response": {"input_tokens": 5}},
        {"model": "text-embedding-3-small", "input": "Hi"},
        envelope(1, status=200),
    ]
    calls, skipped = read_data(tmp_path, log)
    assert reads(calls) == [1500]
    assert [record.reason for record in skipped] == [
        "the call failed with status 429",
        *["the call failed with an error"] * 2,
    ]


def test_a_test_server_may_repeat_its_ids(tmp_path):
    log = [envelope(0), envelope(0, request=request(1)), envelope(0, timestamp=9), *[envelope(0, timestamp=None)] * 2]
    assert len(read_data(tmp_path, log)[0]) == 5
