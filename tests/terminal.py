"""The real program on a pseudo-terminal, with the bytes that a terminal sends."""

import os
import re
import select
import struct
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

pty = pytest.importorskip("pty")
fcntl, termios = pytest.importorskip("fcntl"), pytest.importorskip("termios")
_ESCAPES = re.compile(r"\x1b\[[0-9;?<>$]*[a-zA-Z]")


def resize(terminal, width, height):
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", height, width, 0, 0))


@contextmanager
def start(*arguments, stdin=None):
    """Gives our end of the terminal, and the process."""
    ours, theirs = pty.openpty()
    resize(theirs, 160, 45)
    environment = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "LINES")}
    process = subprocess.Popen(
        [sys.executable, "-m", "prefixscope", *arguments],
        stdin=stdin or theirs,
        stdout=theirs,
        stderr=theirs,
        env=environment | {"TERM": "xterm-256color", "COLORTERM": "truecolor"},
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
    )
    try:
        yield ours, process
    finally:
        process.kill()
        process.wait()
        os.close(ours), os.close(theirs)


@contextmanager
def terminal(*arguments, stdin=None):
    def send(keys, until, raw=False):
        os.write(ours, keys.encode())
        output, deadline = b"", time.monotonic() + 60
        while until not in (
            text := output.decode(errors="ignore") if raw else _ESCAPES.sub("", output.decode(errors="ignore"))
        ):
            assert time.monotonic() < deadline, text[-2_000:]
            if select.select([ours], [], [], 0.1)[0]:
                output += os.read(ours, 65_536)

    with start(*arguments, stdin=stdin) as (ours, process):
        yield send, process
