"""Send requests one at a time, riding out the failures that pass and stopping at those that will repeat."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx
from msgspec import Struct
from msgspec.structs import replace

from prefixscope.capture.credentials import Scrubber
from prefixscope.capture.replay.apis import APIS
from prefixscope.capture.replay.destination import Destination
from prefixscope.capture.replay.outgoing import Outgoing
from prefixscope.capture.upstream import CONNECT_SECONDS, checking_network_settings, describe_failure
from prefixscope.capture.wire_call import WireCall
from prefixscope.dialects.usage import read_usage
from prefixscope.dialects.wire import dig
from prefixscope.logs.calls import failure, response_body
from prefixscope.logs.exchange import Exchange
from prefixscope.prompts.inert import inert_line

ATTEMPTS = 5
LONGEST_WAIT = 120
"""A server that asks for a longer pause, in seconds, ends the replay."""
MOST_EXHAUSTED = 2
MOST_REFUSED = 5
"""How many requests in a row may fail, after every attempt or at once, before the replay ends."""
MOST_REPLY_MB = 16
INTERRUPTED = "interrupted"
_NO_KEEP_ALIVE = httpx.Limits(max_keepalive_connections=0)
_OVERLAP = 64
_LONGEST_MESSAGE = 300


class Outcome(Struct):
    """What came of one request: an exchange or an error."""

    outgoing: Outgoing
    call: WireCall
    """The last attempt."""
    attempts: int
    exchange: Exchange | None = None
    error: str | None = None


class _FailedError(Exception):
    """This request failed, and would again."""


class _PassingError(_FailedError):
    """Another attempt may succeed."""


class _FinalError(_FailedError):
    """Every request would fail like this."""


class Sender:
    def __init__(self, destination: Destination, timeout: float, notify: Callable[[str], None]) -> None:
        self.outcomes: list[Outcome] = []
        self.stopped: str | None = None
        """Why the replay ended early."""
        self._destination = destination
        self._timeout = timeout
        self._notify = notify
        self._reached = False
        self._refused = self._exhausted = 0
        with checking_network_settings():
            # Given a transport, the client ignores the proxy variables, which a local server must not go through.
            # It gets a fresh connection each time: llama-server may close one just as the next request goes out.
            direct = httpx.HTTPTransport(limits=_NO_KEEP_ALIVE) if destination.is_loopback else None
            limit = httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS))
            self._client = httpx.Client(timeout=limit, transport=direct, follow_redirects=False)

    def run(self, requests: Sequence[Outgoing], offsets: Sequence[float], done: Callable[[Outcome], None]) -> None:
        """Send each request no sooner than its offset, in seconds, from the start. Ctrl+C keeps the outcomes."""
        start = time.monotonic()
        try:
            with self._client:
                for outgoing, offset in zip(requests, offsets, strict=True):
                    if (wait := start + offset - time.monotonic()) > 0:
                        time.sleep(wait)
                    self.outcomes.append(self._send(outgoing))
                    done(self.outcomes[-1])
                    if self.stopped:
                        break
        except KeyboardInterrupt:
            self.stopped = INTERRUPTED

    def _send(self, outgoing: Outgoing) -> Outcome:
        request, logged = outgoing.request(self._destination), outgoing.logged.request
        attempt = 0
        while True:
            attempt += 1
            call = WireCall(request, logged.session_id, logged.service)
            try:
                exchange = self._attempt(outgoing, call)
            except _FailedError as error:
                wait = _retry_after(call.response_headers, otherwise=2 ** (attempt - 1))
                if isinstance(error, _PassingError) and wait > LONGEST_WAIT:
                    error = _FinalError(f"{error}; the server asks for a pause of {wait:,.0f} s")
                if not isinstance(error, _PassingError) or attempt == ATTEMPTS:
                    self._count(error)
                    return Outcome(outgoing, call, attempt, error=str(error))
                self._notify(f"#{outgoing.number}: {error}; trying again in {wait:.0f} s")
                time.sleep(wait)
            else:
                self._refused = self._exhausted = 0
                return Outcome(outgoing, call, attempt, exchange)

    def _count(self, error: _FailedError) -> None:
        self._refused += 1
        self._exhausted += isinstance(error, _PassingError)
        if isinstance(error, _FinalError):
            self.stopped = str(error)
        elif self._refused == MOST_REFUSED or self._exhausted == MOST_EXHAUSTED:
            self.stopped = f"{self._refused} requests in a row failed, the last with {error}"

    def _attempt(self, outgoing: Outgoing, call: WireCall) -> Exchange:
        try:
            self._receive(call, APIS[outgoing.dialect].first_token)
        except httpx.HTTPError as error:
            unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            if unreachable and not self._reached:
                raise _FinalError(f"no connection to {self._destination.name}: {describe_failure(error)}") from None
            timed_out = isinstance(error, httpx.TimeoutException)
            raise _PassingError("a time-out" if timed_out else describe_failure(error)) from None
        finally:
            call.duration_ms = call.elapsed_ms()
        self._check_status(call)
        try:
            response, streamed = call.read_response()
            is_reply = response and (outgoing.dialect.reply(response) or read_usage(response) or "choices" in response)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            response, is_reply = None, False
        if failure(None, response):
            raise _PassingError(f"an error in place of the reply{self._message(call)}")
        if not is_reply:
            raise _FailedError("a reply that is not a model's")
        ttft_ms = call.first_token_ms if streamed else None
        return replace(
            outgoing.exchange(),
            response=response,
            time=call.started,
            ttft_ms=ttft_ms,
            duration_ms=call.duration_ms,
            session=call.session,
        )

    def _receive(self, call: WireCall, first_token: re.Pattern[bytes]) -> None:
        response = self._client.send(call.request, stream=True)
        self._reached = True
        call.status, call.response_headers = response.status_code, response.headers
        size, window = 0, b""
        try:
            for chunk in response.iter_raw():
                call.chunks.append(chunk)
                if call.first_token_ms is None and first_token.search(window := window[-_OVERLAP:] + chunk):
                    call.first_token_ms = call.elapsed_ms()
                if (size := size + len(chunk)) > MOST_REPLY_MB << 20:
                    raise _FinalError(f"a reply of over {MOST_REPLY_MB} MB; the server ignores the output cap")
                # httpx limits only each silence, and a server may fill them with keep-alive comments.
                if call.elapsed_ms() > self._timeout * 1000:
                    raise _PassingError("a time-out")
        finally:
            response.close()
        call.complete = True

    def _check_status(self, call: WireCall) -> None:
        status, destination = call.status, self._destination
        if status < 300:
            return
        if status < 400:
            raise _FinalError(f"status {status}, a redirect, which is not followed; give the final address as --to")
        if status in (401, 403):  # their messages quote keys, whole or in part
            advice = "check the key in" if destination.key else "put a key in"
            raise _FinalError(f"status {status}; {advice} {destination.variable}")
        passing = status in (408, 409, 429) or (status >= 500 and status != 501)
        kind = _PassingError if passing else _FinalError if status in (402, 407) else _FailedError
        raise kind(f"status {status}{self._message(call)}")

    def _message(self, call: WireCall) -> str:
        """The server's own words for an error, in brackets."""
        body = None
        with suppress(ValueError, RecursionError):
            body = response_body(b"".join(call.chunks))
        said = (dig(body, "error", "message"), dig(body, "error"), dig(body, "message"), dig(body, "detail"))
        if not (message := next((words for words in said if words and isinstance(words, str)), None)):
            return ""
        return f" ({inert_line(Scrubber([self._destination.key or '']).clean(message))[:_LONGEST_MESSAGE]})"


def _retry_after(headers: httpx.Headers, otherwise: float) -> float:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return otherwise
