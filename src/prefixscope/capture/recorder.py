"""Run the proxy on a loopback port, in the background."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from prefixscope.capture.journal import Journal
from prefixscope.capture.proxy import Proxy
from prefixscope.capture.upstream import Upstream, checking_network_settings
from prefixscope.errors import InputError

GRACE_SECONDS = 2
"""How long calls under way may go on once the recorder is told to stop."""


@contextmanager
def recording(upstream: Upstream, journal: Journal, port: int = 0) -> Iterator[str]:
    """Yield the recorder's address; port 0 takes a free one. On leaving, every call is in the journal's file."""
    with _listen(port) as listener:
        port = listener.getsockname()[1]
        if upstream.is_loopback and upstream.url.port == port:
            raise InputError(f"--upstream is the recorder's own address; choose a --port other than {port}")
        with checking_network_settings():
            proxy = Proxy(upstream, journal)
        config = uvicorn.Config(
            proxy,
            interface="asgi3",
            http="h11",
            ws="none",
            lifespan="off",
            # uvicorn's own log would print query strings, and they hold keys.
            log_config=None,
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            # Outlast the clients' idle time, or one would send a call down a connection just as it closes.
            timeout_keep_alive=3600,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        server = uvicorn.Server(config)

        async def serve() -> None:
            async with proxy.client:
                await server.serve([listener])
                await asyncio.gather(*server.server_state.tasks, return_exceptions=True)

        thread = threading.Thread(target=lambda: asyncio.run(serve()), name="prefixscope-proxy", daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join()
            journal.close()


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on 127.0.0.1:{port}: {reason}; choose another with --port") from None
    # Accepted connections inherit this. Without it, a body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
