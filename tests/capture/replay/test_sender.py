import _thread
import socket
import threading
import time
from email.utils import formatdate

import pytest

from prefixscope.capture.replay.apis import APIS
from prefixscope.capture.replay.sender import ATTEMPTS, MOST_EXHAUSTED, MOST_REFUSED
from prefixscope.dialects.detect import ANTHROPIC, CHAT, RESPONSES
from tests.builders import records
from tests.capture import fake_provider
from tests.capture.fake_provider import CHAT_EVENTS, MESSAGE_EVENTS, answer_as_a_model

LOG = records([fake_provider.CHAT] * 8)
KEY = "own-key-0123456789"


def script(provider, *answers, then=answer_as_a_model):
    remaining = iter(answers)
    provider.answer = lambda visit: next(remaining, then)(visit)


def status(code, message="no", **headers):
    named = [(name.replace("_", "-"), value) for name, value in headers.items()]
    return lambda visit: visit.reply({"error": {"message": message}}, code, named)


def hang_up(visit):
    visit.close_connection = True


def test_passing_failures_are_tried_again(replay, provider, waits):
    def overloaded(visit):
        visit.stream([b'data: {"error": {"type": "overloaded"}}\n\n'])

    script(provider, status(429, retry_after="7"), status(503, retry_after="soon"), hang_up, overloaded)
    result = replay(LOG[:2])
    assert result.exit_code == 0
    assert waits == [7, 2, 4, 8]
    assert [request["attempts"] for request in result.data["requests"]] == [5, 1]
    assert result.data["summary"]["measured"]["read"] == 40


def test_retry_after_may_be_a_date(replay, provider, waits):
    script(provider, status(429, retry_after=formatdate(time.time() + 100, usegmt=True)))
    replay(LOG[:1])
    assert 60 < waits[0] <= 100


def test_silence_and_endless_keep_alives_both_time_out(replay, provider):
    over = threading.Event()

    def comments():
        while not over.wait(0.1):
            yield b": waiting\n\n"

    script(provider, lambda visit: over.wait(), lambda visit: visit.stream(comments()))
    try:
        result = replay(LOG[:1], "--timeout", 1)
    finally:
        over.set()
    assert result.exit_code == 0
    assert result.stderr.count("a time-out; trying again") >= 2


@pytest.mark.parametrize(
    ("answer", "sent", "reason"),
    [
        (status(401, f"Bad key {KEY[:12]}"), 1, "check the key in PREFIXSCOPE_API_KEY"),
        (status(307, location="/elsewhere"), 1, "not followed"),
        (status(429, retry_after="86400"), 1, "a pause of 86,400 s"),
        (status(400, f"\x1b[2Jtoo long for {KEY}"), MOST_REFUSED, "too long for [removed]"),
        (status(500), MOST_EXHAUSTED * ATTEMPTS, "in a row"),
        (lambda visit: visit.reply(b"<html>"), MOST_REFUSED, "not a model's"),
        (lambda visit: visit.reply({"ok": True}), MOST_REFUSED, "not a model's"),
    ],
)
def test_errors_that_repeat_stop_it_and_the_measurements_are_kept(replay, provider, tmp_path, answer, sent, reason):
    script(provider, answer_as_a_model, then=answer)
    out = tmp_path / "out.jsonl"
    result = replay(LOG, "-o", out, env={"PREFIXSCOPE_API_KEY": KEY})
    assert (result.exit_code, len(provider.seen)) == (1, 1 + sent)
    assert reason in result.data["stopped"]
    assert result.data["summary"]["measured"]["read"] == 20
    assert len(out.read_bytes().splitlines()) == 1
    assert KEY[:12] not in result.output + out.read_text("utf-8")
    assert "\x1b" not in result.data["stopped"]


def test_one_refused_request_does_not_stop_the_rest(replay, provider):
    script(provider, status(400, "too long"))
    result = replay(LOG[:3], as_json=False)
    assert result.exit_code == 1
    assert "2 requests answered" in result.stdout
    assert "1   failed: status 400 (too long)" in result.stdout


def test_a_server_that_is_not_there_stops_it_at_once(replay, waits):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        result = replay(LOG, "--timeout", 1, to=f"http://127.0.0.1:{unlistening.getsockname()[1]}")
    assert (result.exit_code, waits, len(result.data["requests"])) == (1, [], 1)
    assert "no connection" in result.data["stopped"]
    assert result.data["summary"]["measured"]["hit_rate"] is None


def test_ctrl_c_keeps_and_prints_what_was_measured(replay, provider, tmp_path):
    def interrupt(visit):
        _thread.interrupt_main()
        answer_as_a_model(visit)

    script(provider, answer_as_a_model, answer_as_a_model, interrupt)
    result = replay(LOG, "-o", tmp_path / "out.jsonl", as_json=False)
    assert result.exit_code == 130
    assert "2 requests answered" in result.stdout
    assert len((tmp_path / "out.jsonl").read_bytes().splitlines()) == 2


@pytest.mark.parametrize(
    ("dialect", "waiting", "token"),
    [
        (CHAT, b': busy\n\ndata: {"choices":[{"delta":{"role":"assistant","content":""}}]}\n\n', CHAT_EVENTS[0]),
        (ANTHROPIC, MESSAGE_EVENTS[0] + b"event: ping\n\n", MESSAGE_EVENTS[1]),
        (RESPONSES, b"event: response.created\n\nevent: response.in_progress\n\n", b"response.output_item.added"),
    ],
)
def test_events_that_come_before_the_first_token_are_not_taken_for_it(dialect, waiting, token):
    assert not APIS[dialect].first_token.search(waiting)
    assert APIS[dialect].first_token.search(token)
