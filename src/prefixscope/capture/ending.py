"""Find the bytes that tell a client that its response is over. Clients act on them before the connection ends."""

import re

import httpx

_LAST_EVENT = re.compile(
    rb"""\n(?: data:\ ?\[DONE\]
            | (?:event:\ ? | data:\ ?\{"type":\ ?") (?:message_stop | response\.(?:completed|incomplete|failed))\b )""",
    re.VERBOSE,
)
_OVERLAP = 64


class Ending:
    def __init__(self, headers: httpx.Headers) -> None:
        length = headers.get("content-length", "")
        self._remaining = int(length) if length.isdecimal() else None
        self._tail = b"\n"
        self._in_last_event = False

    def find(self, chunk: bytes) -> int | None:
        """Take the body's next chunk. If it completes the response, say how much of it is safe to send early."""
        window = self._tail + chunk
        start = 0
        if not self._in_last_event and (event := _LAST_EVENT.search(window)):
            self._in_last_event = True
            start = max(0, event.start() + 1 - len(self._tail))
            window = window[event.start() :]
        self._tail = window[-_OVERLAP:]
        if self._in_last_event and (b"\n\n" in window or b"\n\r\n" in window):
            return start
        if self._remaining is not None:
            self._remaining -= len(chunk)
            if self._remaining <= 0:
                return len(chunk) - 1
        return None
