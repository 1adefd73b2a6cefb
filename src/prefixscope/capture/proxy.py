"""The reverse proxy, as an ASGI application: forwards everything, and hands model calls to the journal."""

import asyncio
import re
from collections.abc import Iterable

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from prefixscope.capture.content_coding import readable_codings
from prefixscope.capture.ending import Ending
from prefixscope.capture.journal import Journal
from prefixscope.capture.upstream import CONNECT_SECONDS, Upstream, describe_failure
from prefixscope.capture.wire_call import WireCall, is_model_endpoint

LOG_WAIT_SECONDS = 2
"""How long a slow disk may hold up the end of a response."""

_HOP_BY_HOP = frozenset(
    {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"}
    | {b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"}
)
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)


class Proxy:
    def __init__(self, upstream: Upstream, journal: Journal) -> None:
        self._upstream = upstream
        self._journal = journal
        # How long a generation may take, and how many may run at once, is for the caller to decide.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        timeout = httpx.Timeout(None, connect=CONNECT_SECONDS)
        # Given a transport, the client ignores the proxy variables, which a local server must not go through.
        direct = httpx.AsyncHTTPTransport(limits=limits) if upstream.is_loopback else None
        self.client = httpx.AsyncClient(timeout=timeout, limits=limits, transport=direct, follow_redirects=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming = Request(scope, receive)
        try:
            outgoing = _refusal(incoming) or await self._outgoing(incoming)
        except ClientDisconnect:
            return
        if isinstance(outgoing, Response):
            await outgoing(scope, receive, send)
            return
        relay = _Relay(outgoing, self._journal, send)
        forwarding = asyncio.create_task(relay.forward(self.client))
        # The body has been read, so the next message is the disconnect. It stops the generation upstream too.
        leaving = asyncio.ensure_future(receive())
        leaving.add_done_callback(lambda _: relay.answered or forwarding.cancel())
        try:
            await forwarding
        except asyncio.CancelledError:
            if not leaving.done():
                raise
        finally:
            leaving.cancel()

    async def _outgoing(self, incoming: Request) -> httpx.Request | Response:
        try:
            url = self._upstream.locate(incoming.scope["raw_path"], incoming.scope["query_string"])
        except (httpx.InvalidURL, UnicodeError):
            return _error(400, "the request target is not a valid path")
        headers = httpx.Headers(_end_to_end(incoming.headers.raw, b"host", b"expect", b"content-length"))
        headers["accept-encoding"] = readable_codings(headers.get("accept-encoding", ""))
        return httpx.Request(incoming.method, url, headers=headers, content=await incoming.body())


class _Relay:
    """One request on its way to the upstream, and the response on its way back."""

    def __init__(self, request: httpx.Request, journal: Journal, send: Send) -> None:
        self._call = WireCall(request)
        self._journal = journal
        self._send = send
        self._to_log = is_model_endpoint(request)
        self.answered = False

    async def forward(self, client: httpx.AsyncClient) -> None:
        try:
            response = await client.send(self._call.request, stream=True)
        except httpx.HTTPError as error:
            reason = f"no answer from {self._call.request.url.host}: {describe_failure(error)}"
            self._journal.warn(f"A call failed: {reason}")
            failure = _error(502, reason)
            await self._start(failure.status_code, failure.raw_headers)
            await self._finish(bytes(failure.body))
        else:
            await self._pass_on(response)
        finally:
            if self._to_log:
                self._journal.add(self._call)

    async def _pass_on(self, response: httpx.Response) -> None:
        self._call.response_headers = response.headers
        if response.is_redirect and self._to_log:
            self._to_log = False
            self._journal.warn(
                "The upstream redirected a model call. To record it, give its new address as --upstream."
            )
        ending = Ending(response.headers)
        try:
            await self._start(response.status_code, _end_to_end(response.headers.raw))
            async for chunk in response.aiter_raw():
                if self._to_log:
                    self._call.receive(chunk)
                    if (cut := ending.find(chunk)) is not None:
                        await self._write(chunk[:cut])
                        await self._log()
                        chunk = chunk[cut:]
                await self._write(chunk)
            await self._finish(b"")
        except httpx.HTTPError as error:
            # The response stays unfinished, so the server drops the connection and the client sees the break.
            self._journal.warn(f"The upstream broke off a response: {describe_failure(error)}")
        finally:
            await response.aclose()

    async def _start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        self._call.status = status
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def _write(self, chunk: bytes) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def _finish(self, chunk: bytes) -> None:
        await self._log()
        self.answered = True
        await self._send({"type": "http.response.body", "body": chunk})

    async def _log(self) -> None:
        """Write the call before the client sees its end, so that no kill can lose a call that it saw finish."""
        if self._to_log:
            self._to_log = False
            self._call.complete = True
            written = asyncio.wrap_future(self._journal.add(self._call))
            await asyncio.wait([written], timeout=LOG_WAIT_SECONDS)


def _refusal(request: Request) -> Response | None:
    host = request.headers.get("host", "")
    if not _OWN_HOST.fullmatch(host):
        return _error(403, "the Host header must be 127.0.0.1 or localhost")
    foreign_origin = request.headers.get("origin", f"http://{host}") != f"http://{host}"
    if foreign_origin or request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        return _error(403, "requests from web pages of another origin are refused")
    path = request.scope["path"]
    if not request.scope["raw_path"].startswith(b"/") or ".." in re.split(r"[/\\]", path):
        return _error(400, "the request target must be a plain path; use the recorder as a base URL, not as HTTP_PROXY")
    if request.headers.get("upgrade", "").lower() == "websocket":
        return _error(426, "WebSocket calls are not forwarded; use HTTP")
    return None


def _error(status: int, message: str) -> Response:
    """An error in the shape that both OpenAI's and Anthropic's SDKs show."""
    error = {"type": "recorder_error", "message": f"prefixscope record: {message}"}
    return JSONResponse({"type": "error", "error": error}, status)


def _end_to_end(headers: Iterable[tuple[bytes, bytes]], *also_dropped: bytes) -> list[tuple[bytes, bytes]]:
    headers = [(name.lower(), value) for name, value in headers]
    named = (token.strip().lower() for name, value in headers if name == b"connection" for token in value.split(b","))
    dropped = _HOP_BY_HOP.union(named, also_dropped)
    return [(name, value) for name, value in headers if name not in dropped]
