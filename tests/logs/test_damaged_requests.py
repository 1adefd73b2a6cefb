"""Calls that a log kept only in part are named, and what is there still counts."""

import base64
import json
import subprocess
import sys

import pytest

from prefixscope.reports.notices import notices
from tests.builders import analyze
from tests.logs import builders
from tests.logs.builders import archive, envelope, har_entry, lines, read_data, reads, request


def native():
    return [envelope(turn, request=json.dumps(request(turn))) for turn in (0, 1)]


def cut_short(value):
    """Truncates the JSON text that holds the second request's messages."""
    if isinstance(value, dict):
        return {key: cut_short(item) for key, item in value.items()}
    if isinstance(value, list):
        return [cut_short(item) for item in value]
    return value[:-9] if isinstance(value, str) and value.count('"role": "user"') == 2 else value


@pytest.mark.parametrize(
    "build",
    [
        *(native, builders.cassette, builders.spend_log, builders.claude_code_events),
        *(builders.har, builders.genai, builders.openinference, builders.langfuse),
    ],
)
def test_every_format_that_keeps_a_request_as_text_says_so(tmp_path, build):
    assert not any(call.damaged for call in read_data(tmp_path, build())[0])
    calls, skipped = read_data(tmp_path, cut_short(build()))
    assert [(call.body is None, call.damaged) for call in calls] == [(False, False), (True, True)]
    assert (reads(calls), skipped) == (builders.READS, [])


def test_without_usage_it_is_skipped_for_that_reason(tmp_path):
    for log in ([archive(har_entry(0), har_entry(1, text=""))], [native()[0], native()[1] | {"response": None}]):
        calls, [skipped] = read_data(tmp_path, cut_short(log))
        assert len(calls) == 1 and "not valid JSON" in skipped.reason


def test_at_an_unknown_url_the_usage_shows_a_model_call(tmp_path):
    entries = [har_entry(0), har_entry(1), har_entry(1, text='{"usage": {"disk": 7}}')]
    for entry in entries:
        entry["request"]["url"] = "https://gateway.example/llm"
    calls, skipped = read_data(tmp_path, cut_short([archive(*entries)]))
    assert (reads(calls), skipped) == (builders.READS, [])


def test_a_byte_order_mark_in_a_body_is_no_damage(tmp_path):
    [call], _ = read_data(tmp_path, [envelope(0, request="\ufeff" + json.dumps(request(0)))])
    assert builders.body(call) == request(0)


def test_other_traffic_with_binary_bodies_is_left_alone(tmp_path):
    entries = [har_entry(0)]
    for data in (b"\x89PNG\xff\xfe", b"\x1f\x8b\x08 not gzip", b"\0\0\0\x20\xff" * 9):
        binary = {"text": base64.b64encode(data).decode(), "encoding": "base64"}
        for sent in (binary, {"text": "{not json"}):
            upload = {"method": "POST", "url": "https://files.example/upload", "postData": sent}
            entries.append(har_entry(1, **binary) | {"request": upload})
    calls, skipped = read_data(tmp_path, [archive(*entries)])
    assert (len(calls), skipped) == (1, [])


def test_the_report_names_the_line_and_the_gate_fails(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "prefixscope", *arguments, "calls.jsonl"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    (tmp_path / "calls.jsonl").write_bytes(lines(*cut_short(native())))
    report, check = run("report", "--json"), run("check")
    assert "calls.jsonl:2: only its usage counts: the request is not valid JSON" in report.stderr
    assert [record["origin"] for record in json.loads(report.stdout)["damaged"]] == ["calls.jsonl:2"]
    assert check.returncode == 1 and "may hide a break" in check.stdout


def test_the_report_says_when_only_some_requests_have_usage(tmp_path):
    def covered(log):
        return [notice for notice in notices(analyze(tmp_path, log)) if notice.startswith("Reported")]

    assert covered([envelope(0), envelope(1)]) == []
    assert "cover 1 of 2 requests" in covered([envelope(0, response=None), envelope(1)])[0]
