import json
import struct

import pytest

import prefixscope
from tests.builders import body, conversation, in_dialect, records
from tests.capture.fake_provider import CHAT_EVENTS, CHAT_REPLY

CHAT_LOG = in_dialect(conversation(3), "chat")
IDLE_LOG = records([body(turn) for turn in range(3)], gap=3_600)


def events(*payloads):
    return [f"data: {json.dumps(payload)}\n\n".encode() for payload in payloads]


def frame(kind, payload):
    header, data = b"\x0b:event-type\x07\x00" + bytes([len(kind)]) + kind.encode(), json.dumps(payload).encode()
    return struct.pack(">III", 16 + len(header) + len(data), len(header), 0) + header + data + bytes(4)


def chat_stream(total, read):
    usage = {"prompt_tokens": total, "prompt_tokens_details": {"cached_tokens": read}}
    return [*CHAT_EVENTS[:2], *events({"choices": [], "usage": usage})]


def messages_stream(total, read):
    usage = {"input_tokens": total - read, "cache_read_input_tokens": read}
    block = {"type": "content_block_start", "content_block": {"type": "text", "text": "Hi"}}
    return events({"type": "message_start", "message": {"usage": usage}}, block)


def responses_stream(total, read):
    usage = {"input_tokens": total, "input_tokens_details": {"cached_tokens": read}}
    return events(
        {"type": "response.created", "response": {}}, {"type": "response.incomplete", "response": {"usage": usage}}
    )


def gemini_stream(total, read):
    usage = {"promptTokenCount": total, "cachedContentTokenCount": read, "totalTokenCount": total + 1}
    return events({"candidates": [{"content": {"parts": [{"text": "Hi"}]}}], "usageMetadata": usage})


def converse_stream(total, read):
    usage = {"inputTokens": total - read, "cacheReadInputTokens": read}
    return [frame("contentBlockDelta", {"delta": {"text": "Hi"}}), frame("metadata", {"usage": usage})]


STREAMS = {
    "chat": chat_stream,
    "anthropic": messages_stream,
    "responses": responses_stream,
    "gemini": gemini_stream,
    "converse": converse_stream,
}


def report_reads(provider, reads, stream=chat_stream):
    counts = iter(zip((3_000, 3_300, 3_600), reads, strict=True))
    provider.answer = lambda visit: visit.stream(stream(*next(counts)))


def column(result, side, name="read"):
    return [request[side][name] for request in result.data["requests"]]


@pytest.mark.parametrize("dialect", STREAMS)
def test_every_dialect_is_measured_and_its_saved_log_gives_the_same_figures(replay, provider, tmp_path, dialect):
    report_reads(provider, [0, 2_900, 3_200], STREAMS[dialect])
    result = replay(in_dialect(conversation(3), dialect), "-o", tmp_path / "out.jsonl")
    assert column(result, "measured") == [0, 2_900, 3_200]
    assert all(column(result, "measured", "ttft_ms"))
    assert column(result, "predicted")[1:] == pytest.approx([3_000, 3_300], abs=140)
    assert result.data["summary"]["measured"]["hit_rate"] == 6_100 / 9_900
    saved = prefixscope.analyze(tmp_path / "out.jsonl")
    assert [call.read for call in saved.as_sent.calls] == column(result, "predicted")
    assert (saved.reported.read, saved.sessions) == (6_100, ["a"])


def test_predictions_do_not_follow_the_measurements(replay, provider):
    report_reads(provider, [0, 2_900, 3_200])
    hitting = replay(CHAT_LOG)
    report_reads(provider, [0, 0, 0])
    missing = replay(CHAT_LOG)
    assert column(missing, "predicted") == column(hitting, "predicted")
    assert (hitting.data["summary"]["agreement"], missing.data["summary"]["agreement"]) == (1, 1 / 3)
    first, second, _ = missing.data["requests"]
    assert first["predicted"]["ttft_ms"] is None
    assert second["predicted"]["ttft_ms"] == first["measured"]["ttft_ms"]


def test_missing_usage_is_unknown(replay, provider):
    provider.answer = lambda visit: visit.reply({"choices": CHAT_REPLY["choices"]})
    result = replay(CHAT_LOG)
    assert column(result, "measured") == column(result, "measured", "ttft_ms") == [None] * 3
    assert result.data["summary"]["measured"]["hit_rate"] is None
    assert result.data["summary"]["predicted"]["hit_rate"] > 0.5
    assert "Measured    unknown      unknown" in replay(CHAT_LOG, as_json=False).stdout


def test_both_totals_cover_the_same_requests(replay, provider):
    report_reads(provider, [0, None, 3_200])
    summary = replay(CHAT_LOG).data["summary"]
    assert (summary["predicted"]["requests"], summary["measured"]["requests"], summary["input_tokens"]) == (2, 2, 6_600)


def test_expiry_in_the_log_is_not_predicted_for_a_replay_without_its_gaps(replay, provider, waits):
    report_reads(provider, [0, 2_900, 3_200], messages_stream)
    result = replay(IDLE_LOG)
    assert result.data["summary"]["as_logged"]["read"] == 0
    assert all(column(result, "predicted")[1:])
    assert "--keep-pace" in result.stderr
    assert not waits


def test_the_pace_can_be_kept(replay, waits):
    replay(IDLE_LOG, "--keep-pace")
    assert waits == pytest.approx([3_600, 7_200], abs=60)


def test_rules_follow_the_model_that_is_sent_and_the_engine_that_answers(replay, provider):
    result = replay(CHAT_LOG, "--model", "deepseek-v4-flash")
    assert {sent["model"] for sent in result.bodies} == {"deepseek-v4-flash"}
    assert result.data["requests"][0]["rules"] == "deepseek"
    assert replay(CHAT_LOG, "--rules", "vllm").data["requests"][0]["rules"] == "vllm"
    provider.answer = lambda visit: visit.reply(CHAT_REPLY | {"timings": {"cache_n": 0, "prompt_n": 3_000}})
    assert replay(CHAT_LOG).data["requests"][0]["rules"] == "llama.cpp"


def test_a_warm_cache_is_pointed_out(replay, provider):
    report_reads(provider, [2_900, 3_200, 3_500])
    assert "it was warm" in replay(CHAT_LOG, as_json=False).stdout


def test_the_output_replaces_a_file_only_by_force_and_never_the_log(replay, provider, tmp_path):
    out = tmp_path / "out.jsonl"
    out.write_text("notes", encoding="utf-8")
    assert replay(CHAT_LOG, "-o", out).exit_code == 2
    assert replay(CHAT_LOG, "-o", tmp_path / "log.jsonl", "--force").exit_code == 2
    assert replay(CHAT_LOG, "-o", tmp_path / "missing" / "out.jsonl").exit_code == 2
    assert not provider.seen
    assert replay(CHAT_LOG, "-o", out, "--force").exit_code == 0
    assert len(out.read_bytes().splitlines()) == 3
