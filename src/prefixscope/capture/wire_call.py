"""One model call as it crossed the wire, and its line in the native log."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

import httpx
from msgspec import Raw

from prefixscope.capture.content_coding import unpack
from prefixscope.capture.credentials import Scrubber, sent_credentials
from prefixscope.dialects.wire import Json, join_fields, parse, to_body
from prefixscope.logs.calls import clean_url, has_prompt, is_model_url, response_body, settle
from prefixscope.logs.exchange import Exchange
from prefixscope.prompts.inert import mask_credentials

CLIENT_LEFT = 499
"""The status, as in nginx, of a call that ended before the upstream answered."""


def is_model_endpoint(request: httpx.Request) -> bool:
    path = request.url.path
    return request.method == "POST" and (is_model_url(path) or path.endswith("/messages"))


@dataclass
class WireCall:
    request: httpx.Request
    session: str | None = None
    """Outranks a session that the request's headers name."""
    service: str | None = None
    started: float = field(default_factory=time.time)
    status: int = CLIENT_LEFT
    response_headers: httpx.Headers = field(default_factory=httpx.Headers)
    chunks: list[bytes] = field(default_factory=list)
    first_token_ms: float | None = None
    duration_ms: float | None = None
    complete: bool = False
    _clock: float = field(default_factory=time.perf_counter)

    def receive(self, chunk: bytes) -> None:
        if not self.chunks:
            self.first_token_ms = self.elapsed_ms()
        self.chunks.append(chunk)

    def elapsed_ms(self) -> float:
        return round((time.perf_counter() - self._clock) * 1000, 1)

    def to_line(self, warn: Callable[[str], None]) -> bytes | None:
        """The log's line, or None where the body has no prompt. Raises ValueError if the request cannot be read."""
        headers = self.request.headers
        text = unpack(self.request.content, headers.get("content-encoding", "")).decode("utf-8-sig").encode()
        body = parse(text)
        if not isinstance(body, dict) or not (has_prompt(body) or "prompt" in body):
            return None
        credentials = list(sent_credentials(self.request.url, headers))
        scrubber = Scrubber(credentials)
        cleaned = scrubber.clean(body)
        # JSON has line breaks only between its tokens, so the client's own bytes can stay.
        request = cleaned if scrubber.changed else Raw(text.translate(None, b"\r\n"))
        try:
            response, streamed = self.read_response()
        except (ValueError, RecursionError) as error:
            response, streamed = None, False
            if self.complete:
                warn(f"A call was logged without its response: {error}")
        named = Exchange(origin="", session=self.session)
        settle(named, headers=headers)
        envelope = {
            "timestamp": datetime.fromtimestamp(self.started, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "session": scrubber.clean(named.session),
            "service": scrubber.clean(self.service),
            "url": mask_credentials(scrubber.clean(clean_url(str(self.request.url)))),
            "status": self.status,
            "ttft_ms": self.first_token_ms if streamed else None,
            "duration_ms": self.duration_ms,
            "interrupted": None if self.complete else True,
            "request": request,
            "response": Scrubber(credentials + scrubber.found).clean(response),
        }
        return join_fields(to_body({key: value for key, value in envelope.items() if value is not None})) + b"\n"

    def read_response(self) -> tuple[Json | None, bool]:
        """The response in its unstreamed shape, and whether it came as a stream. Raises ValueError."""
        # Error messages quote keys, whole or in part, in ways that no pattern foresees. None is kept.
        if self.status >= 400 or not self.chunks:
            return None, False
        body = unpack(b"".join(self.chunks), self.response_headers.get("content-encoding", ""))
        response = response_body(body)
        if response is None:
            raise ValueError("it is neither a JSON object nor a known kind of stream")
        if error := response.get("error"):
            kind = error.get("type") or error.get("code") if isinstance(error, dict) else None
            response["error"] = {"type": kind or "error"}
        return response, not body.lstrip().startswith(b"{")
