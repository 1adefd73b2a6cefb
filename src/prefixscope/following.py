"""Keep an analysis up to date with a growing log."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from prefixscope.analysis import Analysis
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.follow import Tail

POLL_SECONDS = 0.3


class Follower:
    def __init__(self, paths: Sequence[str], **options: Any) -> None:
        self._paths = paths
        self._options = options
        self._tails: list[Tail] = []

    def load(self, progress: Callable[[int, int], None]) -> Analysis:
        """Read the log from its start, waiting for its first call if need be. `progress` may raise to stop waiting."""
        self._tails = [Tail(path) for path in self._paths]
        return Analysis(self._first_records(progress), paths=self._paths, **self._options)

    def _first_records(self, progress: Callable[[int, int], None]) -> Iterator[Exchange | Skipped]:
        has_calls = False
        while True:
            for record in self._poll():
                has_calls = has_calls or isinstance(record, Exchange)
                progress(0, 0)
                yield record
            if has_calls:
                return
            progress(0, 0)
            time.sleep(POLL_SECONDS)

    def catch_up(self, analysis: Analysis) -> Analysis | None:
        """The analysis with what the log has gained; None if it has gained nothing."""
        records = self._poll()
        if (first := next(records, None)) is None:
            return None
        return analysis if analysis.extend(chain([first], records)) else self.load(lambda done, total: None)

    def _poll(self) -> Iterator[Exchange | Skipped]:
        return chain.from_iterable(tail.poll() for tail in self._tails)
