"""Transcripts, the raw-body folder and log events."""

import json
import os

from tests.logs import builders as b
from tests.logs.builders import READS, START, body, read_data, read_paths, reads, request, response, transcript_turn


def test_a_reply_of_several_lines_is_one_call_with_its_last_usage(tmp_path):
    user, reply = transcript_turn(0)
    last = reply | {"uuid": "last", "message": response(0) | {"usage": response(0)["usage"] | {"output_tokens": 70}}}
    [call], _ = read_data(tmp_path, [user, reply, user, last])
    assert (b.usage_of(call).output, call.body, call.model, call.session) == (70, None, b.MODEL, "s")


def test_compaction_sub_agents_and_synthetic_replies(tmp_path):
    boundary = {"type": "system", "subtype": "compact_boundary", "sessionId": "s"}
    error = {"type": "assistant", "sessionId": "s", "isApiErrorMessage": True, "message": {"model": "<synthetic>"}}
    for marks, session in [({"agentId": "x"}, "s/x"), ({"isSidechain": True}, "s/u0")]:
        calls, skipped = read_data(tmp_path, [boundary, *transcript_turn(0, **marks), error, *transcript_turn(1)])
        assert [(call.session, call.compacted) for call in calls] == [(session, False), ("s", True)]
        assert len(skipped) == 1


def test_whole_requests_are_rebuilt_with_their_markers(tmp_path):
    first, second = read_data(tmp_path, b.transcript_with_requests())[0]
    marked = {
        "role": "user",
        "content": [{"type": "text", "text": "Since when?", "cache_control": {"type": "ephemeral"}}],
    }
    assert body(second) == request(1) | {"messages": [*b.HISTORY[:2], marked]}
    assert (len(body(first)["messages"]), second.betas) == (1, "b1")


def test_an_incomplete_request_keeps_its_usage(tmp_path):
    log = b.transcript_with_requests()
    del log[-3]
    calls, [skipped] = read_data(tmp_path, [*log, log[-2] | {"id": "retry"}])
    assert (reads(calls), calls[1].body) == (READS, None)
    assert "incomplete" in calls[1].note
    assert "no reply" in skipped.reason


def write_bodies(folder):
    files = {"z.request": request(0), "r0.response": response(0), "retry.request": request(1)}
    files |= {"a.request": request(1), "r1.response": response(1)}
    for time, (name, content) in enumerate(files.items(), START):
        (folder / f"{name}.json").write_text(json.dumps(content))
        os.utime(folder / f"{name}.json", (time, time))


def test_raw_bodies_with_an_index(tmp_path):
    write_bodies(tmp_path)
    index = [
        {
            "timestamp": b.stamp(turn, 2),
            "request_file": f"/old/{name}.request.json",
            "response_file": f"r{turn}.response.json",
        }
        for turn, name in enumerate("za")
    ]
    (tmp_path / "index.jsonl").write_bytes(b.lines(*index))
    for paths in ([tmp_path], [tmp_path / "index.jsonl"], tmp_path.iterdir()):
        calls, [skipped] = read_paths(*paths)
        assert (reads(calls), [body(call) for call in calls]) == (READS, [request(0), request(1)])
        assert (calls[0].time, calls[0].note, skipped.origin) == (START, None, str(tmp_path / "retry.request.json"))


def test_raw_bodies_without_an_index_are_paired_by_time(tmp_path):
    write_bodies(tmp_path)
    calls, [skipped] = read_paths(tmp_path)
    assert (reads(calls), [body(call) for call in calls]) == (READS, [request(0), request(1)])
    assert "guess" in calls[0].note
    assert "retry" in skipped.origin


def test_events_look_for_bodies_only_beside_the_log(tmp_path):
    write_bodies(tmp_path)
    (tmp_path / "logs").mkdir()
    common = {"request_body_id": "1"}
    sent = common | {"event.name": "api_request_body", "body_ref": tmp_path / "a.request.json"}
    log = [b.event_batch(sent, common | {"event.name": "api_response_body", "body": json.dumps(response(1))})]
    assert body(read_data(tmp_path, log)[0][0]) == request(1)
    assert read_data(tmp_path / "logs", log)[0][0].body is None


def test_events_with_usage_only_or_cut_bodies(tmp_path):
    counts = {"event.name": "api_request", "request_id": "r", "input_tokens": 100, "cache_read_tokens": 1500}
    [call], _ = read_data(tmp_path, [b.event_batch(counts)])
    assert (call.usage.input, call.usage.read) == (1600, 1500)
    cut = {"request_body_id": "1", "request_id": "r", "body": '{"messages": [TRUNC', "body_truncated": "true"}
    bodies = [cut | {"event.name": f"api_{side}_body"} for side in ("request", "response")]
    [call], _ = read_data(tmp_path, [b.event_batch(*bodies, counts)])
    assert (call.body, call.usage.read) == (None, 1500)
    assert "file:" in call.note
