"""A local stand-in for a model server, with synthetic replies in OpenAI's and Anthropic's shapes."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHAT = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello"}]}
CHAT_USAGE = {"prompt_tokens": 30, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 20}}
CHAT_REPLY = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Hi there"}}], "usage": CHAT_USAGE}
CHAT_EVENTS = [
    *(
        f"data: {json.dumps(event)}\n\n".encode()
        for event in (
            {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "Hi "}}]},
            {"choices": [{"index": 0, "delta": {"content": "there"}}]},
            {"choices": [], "usage": CHAT_USAGE},
        )
    ),
    b"data: [DONE]\n\n",
]
MESSAGE = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "text", "text": "Hi there"}],
    "usage": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 2},
}
MESSAGE_EVENTS = [
    f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
    for event in (
        {"type": "message_start", "message": MESSAGE | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi there"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
        {"type": "message_stop"},
    )
]


class Visit(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.path, self.headers, self.body))
        self.server.answer(self)

    do_GET = do_DELETE = do_HEAD = do_POST

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def reply(self, body, status=200, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._begin(status, [("content-type", "application/json"), ("content-length", len(body)), *headers])
        if self.command != "HEAD":
            self.wfile.write(body)

    def stream(self, chunks, headers=()):
        self._begin(200, [("content-type", "text/event-stream"), ("transfer-encoding", "chunked"), *headers])
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def _begin(self, status, headers):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()


def answer_as_a_model(visit):
    reply, events = (MESSAGE, MESSAGE_EVENTS) if "/messages" in visit.path else (CHAT_REPLY, CHAT_EVENTS)
    if b'"stream":true' in visit.body.replace(b" ", b""):
        visit.stream(events)
    else:
        visit.reply(reply)


class Provider(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Visit)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.answer = answer_as_a_model


@contextmanager
def running_provider():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()
