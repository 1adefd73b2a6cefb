import errno
import gzip
import http.client
import json
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from prefixscope.capture import journal, proxy
from prefixscope.capture.content_coding import zstd
from prefixscope.logs.exchange import Skipped
from prefixscope.logs.reader import read_exchanges
from tests.capture.fake_provider import CHAT, CHAT_EVENTS, CHAT_REPLY, MESSAGE_EVENTS, running_provider

PATH = "/v1/chat/completions"


def send_raw(recorder, target, **headers):
    connection = http.client.HTTPConnection(recorder.address.removeprefix("http://"), timeout=20)
    connection.request("POST", target, json.dumps(CHAT), headers)
    status = connection.getresponse().status
    connection.close()
    return status


def test_bodies_pass_unchanged_and_the_request_is_logged_as_sent_on_one_line(provider, recorder):
    body = (
        '{\r\n "model": "m",\n "z": 1.50,\n "messages": [{"content": "é\\n\\ud83d\u2028", "role": "user"}]\n}'.encode()
    )
    reply = b'{ "usage" : {"prompt_tokens": 3}, "choices": ["\\ud83d"] }'
    provider.answer = lambda visit: visit.reply(reply, headers=[("set-cookie", "a=1"), ("set-cookie", "b=2")])
    response = recorder.client.post(f"{PATH}?a=%2F+b", content=body, headers={"x-custom": "kept"})
    [(path, headers, received)] = provider.seen
    assert (path, received, headers["x-custom"]) == (f"{PATH}?a=%2F+b", body, "kept")
    assert headers["host"] == provider.address.removeprefix("http://")
    assert (response.content, response.headers.get_list("set-cookie")) == (reply, ["a=1", "b=2"])
    assert body.replace(b"\r", b"").replace(b"\n", b"") in recorder.log.read_bytes()
    [line] = recorder.lines()
    assert list(line) == ["timestamp", "url", "status", "duration_ms", "request", "response"]
    assert line["response"] == json.loads(reply)


def test_one_clients_cookies_do_not_reach_another(provider, recorder):
    provider.answer = lambda visit: visit.reply({}, headers=[("set-cookie", "a=1")])
    recorder.client.get("/v1/models")
    send_raw(recorder, PATH)
    assert "cookie" not in provider.seen[1][1]


def test_each_event_arrives_before_the_next_is_made(provider, recorder):
    taken = threading.Semaphore(0)

    def events():
        for event in CHAT_EVENTS:
            yield event
            taken.acquire(timeout=30)

    provider.answer = lambda visit: visit.stream(events())
    with recorder.client.stream("POST", PATH, json=CHAT) as response:
        for expected, chunk in zip(CHAT_EVENTS, response.iter_raw(), strict=True):
            assert chunk == expected
            # The call is on disk by the time that the client sees its last event.
            assert len(recorder.lines()) == (b"[DONE]" in chunk)
            taken.release()
    [line] = recorder.lines()
    assert line["response"] == CHAT_REPLY
    assert 0 < line["ttft_ms"] <= line["duration_ms"]


@pytest.mark.parametrize(
    ("coding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd.compress)]
)
def test_compressed_bodies_pass_unchanged_and_are_logged_readable(provider, recorder, coding, pack):
    body, reply = pack(json.dumps(CHAT).encode()), pack(b"".join(CHAT_EVENTS))
    provider.answer = lambda visit: visit.stream([reply], [("content-encoding", coding)])
    headers = {"content-encoding": coding, "accept-encoding": f"br, {coding};q=0.5"}
    with recorder.client.stream("POST", PATH, content=body, headers=headers) as response:
        assert b"".join(response.iter_raw()) == reply
    [(_, sent, received)] = provider.seen
    assert (received, sent["accept-encoding"]) == (body, f"{coding};q=0.5")
    [line] = recorder.lines()
    assert (line["request"], line["response"]) == (CHAT, CHAT_REPLY)


def test_everything_is_forwarded_and_only_model_calls_are_logged(provider, recorder):
    responses = [
        recorder.client.get("/v1/models"),
        recorder.client.head("/"),
        recorder.client.delete("/v1/responses"),
        recorder.client.post("/v1/messages/count_tokens", json=CHAT),
        recorder.client.post("/v1/embeddings", json={"model": "m", "input": "text"}),
        recorder.client.post("/v1/threads/t/messages", json={"role": "user", "content": "text"}),
        recorder.client.post("/v1/files", files={"file": b"\xff"}),
        recorder.client.post("/v1/responses", json={"model": "m", "input": "text"}),
    ]
    assert [response.status_code for response in responses] == [200] * len(provider.seen)
    assert [line["url"] for line in recorder.lines()] == [f"{provider.address}/v1/responses"]
    assert recorder.notices == []


@pytest.mark.parametrize("header", ["X-Claude-Code-Session-Id", "session-id", "session_id"])
def test_the_session_header_is_the_only_one_stored(recorder, header):
    recorder.client.post(PATH, json=CHAT, headers={header: "s1", "x-team": "marketing"})
    assert recorder.lines()[0]["session"] == "s1"
    assert b"marketing" not in recorder.log.read_bytes()


def test_an_upstream_error_passes_through_and_is_not_billed(provider, recorder):
    recorder.client.post(PATH, json=CHAT)
    provider.answer = lambda visit: visit.reply(b"slow down", 429, [("retry-after", "3")])
    response = recorder.client.post(PATH, json=CHAT)
    assert (response.status_code, response.text, response.headers["retry-after"]) == (429, "slow down", "3")
    assert [isinstance(item, Skipped) for item in read_exchanges([recorder.log])] == [False, True]


def test_an_unreachable_upstream_gives_502(provider, recorder):
    provider.shutdown()
    provider.server_close()
    response = recorder.client.post(PATH, json=CHAT)
    assert response.status_code == recorder.lines()[0]["status"] == 502
    assert "no answer from 127.0.0.1" in response.json()["error"]["message"]


def test_a_stream_that_the_upstream_breaks_off_is_broken_for_the_client_too(provider, recorder):
    def events():
        yield MESSAGE_EVENTS[0]
        raise ConnectionError

    provider.answer = lambda visit: visit.stream(events())
    with pytest.raises(httpx.TransportError):
        recorder.client.post("/v1/messages", json=CHAT)
    recorder.close()
    assert recorder.lines()[0]["interrupted"]


@pytest.mark.parametrize("answering", [True, False])
def test_a_client_that_leaves_stops_the_generation_and_its_call_is_logged(provider, recorder, answering):
    waiting, hung_up = threading.Event(), threading.Event()

    def wait_for_hang_up(visit):
        waiting.set()
        if visit.rfile.read(1) == b"":
            hung_up.set()
        raise ConnectionError

    def events(visit):
        yield MESSAGE_EVENTS[0]
        wait_for_hang_up(visit)

    provider.answer = (lambda visit: visit.stream(events(visit))) if answering else wait_for_hang_up
    connection = http.client.HTTPConnection(recorder.address.removeprefix("http://"), timeout=20)
    connection.request("POST", "/v1/messages", json.dumps(CHAT))
    assert waiting.wait(20)
    if answering:
        with connection.getresponse() as response:
            response.read(10)
    connection.close()
    assert hung_up.wait(20)
    recorder.close()
    [line] = recorder.lines()
    assert (line["status"], line["interrupted"]) == (200 if answering else 499, True)
    assert not answering or line["response"]["usage"]["cache_read_input_tokens"] == 20


def test_stopping_logs_the_calls_under_way(monkeypatch, provider, start_recorder):
    monkeypatch.setattr("prefixscope.capture.recorder.GRACE_SECONDS", 0)
    recorder = start_recorder(provider.address)

    def events(visit):
        yield MESSAGE_EVENTS[0]
        visit.rfile.read(1)

    provider.answer = lambda visit: visit.stream(events(visit))
    with httpx.stream("POST", f"{recorder.address}/v1/messages", json=CHAT, trust_env=False) as response:
        chunks = response.iter_raw()
        next(chunks)
        recorder.close()
    assert recorder.lines()[0]["response"]["usage"]["input_tokens"] == 10


def test_a_silent_generation_has_no_time_limit(monkeypatch, provider, start_recorder):
    monkeypatch.setattr(proxy, "CONNECT_SECONDS", 0.3)
    provider.answer = lambda visit: time.sleep(0.6) or visit.reply(CHAT_REPLY)
    assert start_recorder(provider.address).client.post(PATH, json=CHAT).json() == CHAT_REPLY


def test_fifty_concurrent_streams_lose_no_record(provider, recorder):
    all_open = threading.Barrier(50, timeout=30)

    def events():
        yield CHAT_EVENTS[0]
        all_open.wait()
        yield from CHAT_EVENTS[1:]

    provider.answer = lambda visit: visit.stream(events())
    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(lambda n: recorder.client.post(PATH, json=CHAT | {"seed": n}).content, range(50)))
    assert replies == [b"".join(CHAT_EVENTS)] * 50
    assert sorted(line["request"]["seed"] for line in recorder.lines()) == list(range(50))
    assert all(line["response"] == CHAT_REPLY for line in recorder.lines())


def test_nothing_can_send_a_call_to_another_server(provider, recorder):
    with running_provider() as other:
        assert send_raw(recorder, other.address + PATH, Host="localhost") == 400
        send_raw(recorder, other.address.removeprefix("http:") + PATH)
        provider.answer = lambda visit: visit.reply(b"", 307, [("location", other.address + PATH)])
        assert recorder.client.post(PATH, json=CHAT).status_code == 307
        assert (len(provider.seen), other.seen) == (2, [])
    assert "redirected" in recorder.notices[0]


@pytest.mark.parametrize(
    ("target", "headers", "status"),
    [
        (PATH, {"Host": "example.test"}, 403),
        (PATH, {"Host": "localhost.example.test"}, 403),
        (PATH, {"Origin": "https://example.test"}, 403),
        (PATH, {"Origin": "null"}, 403),
        (PATH, {"Origin": "http://127.0.0.1"}, 403),
        (PATH, {"Sec-Fetch-Site": "cross-site"}, 403),
        (PATH, {"Upgrade": "websocket", "Connection": "upgrade"}, 426),
        ("/v1/%2e%2e/admin", {}, 400),
        ("/v1#fragment", {}, 400),
    ],
)
def test_refused_requests_never_reach_the_upstream(provider, recorder, target, headers, status):
    assert send_raw(recorder, target, **headers) == status
    assert provider.seen == []


def test_the_upstreams_own_web_page_is_served(recorder):
    assert send_raw(recorder, PATH, Origin=recorder.address, **{"Sec-Fetch-Site": "same-origin"}) == 200


def test_a_local_upstream_is_reached_without_the_web_proxy(monkeypatch, provider, start_recorder):
    with running_provider() as web_proxy:
        monkeypatch.setenv("http_proxy", web_proxy.address)
        monkeypatch.setenv("no_proxy", "")
        start_recorder(provider.address).client.post(PATH, json=CHAT)
        assert (len(provider.seen), web_proxy.seen) == (1, [])


def test_a_full_disk_fails_no_call_and_is_reported_once(monkeypatch, recorder):
    def full(path, line):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(journal, "append_line", full)
        assert [recorder.client.post(PATH, json=CHAT).json() for _ in range(2)] == [CHAT_REPLY] * 2
    recorder.client.post(PATH, json=CHAT)
    [notice] = recorder.notices
    assert "No space left" in notice
    assert (recorder.journal.lost, len(recorder.lines())) == (2, 1)


def test_a_stalled_disk_holds_up_no_call(monkeypatch, recorder):
    unstuck = threading.Event()
    monkeypatch.setattr(proxy, "LOG_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(journal, "append_line", lambda path, line: unstuck.wait(60))
    assert [recorder.client.post(PATH, json=CHAT).json() for _ in range(2)] == [CHAT_REPLY] * 2
    assert recorder.journal.recorded == 0
    unstuck.set()


@pytest.mark.parametrize("body", [b"{not json", b"\xff", b"[" * 100_000], ids=["broken", "binary", "deep"])
def test_an_unreadable_request_is_forwarded_and_reported(provider, recorder, body):
    assert recorder.client.post(PATH, content=body).status_code == 200
    assert (provider.seen[0][2], recorder.lines()) == (body, [])
    assert "not logged" in recorder.notices[0]


def test_an_unreadable_response_leaves_the_request_logged(provider, recorder):
    provider.answer = lambda visit: visit.reply(b"<html>")
    assert recorder.client.post(PATH, json=CHAT).text == "<html>"
    assert recorder.lines()[0]["request"] == CHAT
    assert "without its response" in recorder.notices[0]
