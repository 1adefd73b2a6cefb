"""Time the real program on a pseudo-terminal of 160×45: from sending an event to the bytes that answer it."""

import os
import re
import select
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.terminal import resize, start

_STYLES = re.compile(r"\x1b\[[0-9;]*m")
_QUIET_SECONDS = 0.4
_DRAG_SIGNS = {"the dragged row": "▶", "new figures": "Hit rate", "the panes": "wasted tail"}


class Screen:
    def __init__(self, terminal: int) -> None:
        self.terminal = terminal
        self.output = ""

    def answer(self, keys: str, *signs: str, quiet: float = _QUIET_SECONDS) -> list[float]:
        """The seconds until each sign has been drawn. It returns once all are, and nothing has come for a while."""
        began, self.output, seen, chunks = time.perf_counter(), "", {}, []
        os.write(self.terminal, keys.encode())
        while select.select([self.terminal], [], [], quiet if len(seen) == len(signs) else 30)[0]:
            chunks.append(os.read(self.terminal, 1 << 20))
            now = time.perf_counter() - began
            if not select.select([self.terminal], [], [], 0.0005)[0]:  # the frame is whole
                self.output = _STYLES.sub("", b"".join(chunks).decode(errors="ignore"))
                seen = {sign: now for sign in signs if sign in self.output} | seen
        return [seen[sign] for sign in signs]

    def place_of(self, text: str) -> tuple[int, int]:
        """Where a text was drawn in the latest output, counting from 1."""
        for row, column, line in reversed(re.findall(r"\x1b\[(\d+);(\d+)H([^\x1b]*)", self.output)):
            if text in line:
                return int(column) + line.index(text), int(row)
        raise LookupError(text)


@contextmanager
def _opened(log: Path) -> Iterator[Screen]:
    with start(str(log)) as (terminal, _):
        (screen := Screen(terminal)).answer("", "newest turn")
        yield screen


def _mouse(button: int, x: int, y: int, end: str = "M") -> str:
    return f"\x1b[<{button};{x};{y}{end}"


def drag(log: Path) -> dict[str, list[float]]:
    """Drags the clock and the policy to each other place: at once after the press, and at a hand's pace."""
    times = defaultdict(list)
    for name in ("time", "policy"):
        others = [text for text in ("≡ time", "≡ persona", "≡ policy", "newest turn") if name not in text]
        # A program of its own for each jump, so that nothing is remembered from the one before.
        for pace, texts in (*(("at once", [text]) for text in others), ("by hand", others)):
            with _opened(log) as screen:
                while "≡ time" not in screen.output:
                    screen.answer("n")
                (x, home), rows = screen.place_of(f"≡ {name}"), [screen.place_of(text)[1] for text in texts]
                if pace == "by hand":
                    screen.answer(_mouse(35, x, home), quiet=0.3)
                screen.answer(_mouse(0, x, home), "▶", quiet=0.2 if pace == "by hand" else 0)
                for row in rows:
                    seconds = screen.answer(_mouse(32, x, row), *_DRAG_SIGNS.values(), quiet=0.1)
                    for what, taken in zip(_DRAG_SIGNS, seconds, strict=True):
                        times[f"{pace}, {what}"].append(taken)
    return times


def panes(log: Path) -> dict[str, list[float]]:
    with _opened(log) as screen:
        times = {"next request": [screen.answer(key, "wasted tail")[0] for key in "][[]][[]"]}
        for key in "\t\tz":
            screen.answer(key)
        times["scroll"] = [screen.answer(" ", "│")[0] for _ in range(8)]
        times["resize"] = []
        for width in range(150, 158):
            resize(screen.terminal, width, 45)
            times["resize"] += screen.answer("", "wasted tail")
        return times
