"""Logs calls on a thread of its own, and turns every failure into a notice."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from prefixscope.capture.log_file import append_line, prepare_log
from prefixscope.capture.wire_call import WireCall
from prefixscope.prompts.inert import inert_line


class Journal:
    def __init__(self, path: Path, notify: Callable[[str], None], afresh: bool = False) -> None:
        prepare_log(path, afresh)
        self.path = path
        self.recorded = 0
        self.failed = 0
        """How many of the recorded calls had an error status."""
        self.lost = 0
        self._notify = notify
        self._said: set[str] = set()
        self._writer = ThreadPoolExecutor(1, "prefixscope-log")

    def add(self, call: WireCall) -> Future[None]:
        call.duration_ms = call.duration_ms or call.elapsed_ms()
        return self._writer.submit(self._write, call)

    def warn(self, message: str) -> None:
        """Say each thing once, since the terminal may belong to the recorded program."""
        if message not in self._said:
            self._said.add(message)
            with suppress(OSError):
                self._notify(inert_line(message))

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self, call: WireCall) -> None:
        try:
            if line := call.to_line(self.warn):
                append_line(self.path, line)
                self.recorded += 1
                self.failed += call.status >= 400
        except Exception as error:  # Whatever went wrong, the user's call goes on.
            self.lost += 1
            reason = f"{self.path}: {error.strerror}" if isinstance(error, OSError) else f"unreadable request: {error}"
            self.warn(f"A call was forwarded but not logged: {reason}")
