"""Keep an analysis up to date with a growing log."""

import time
from collections.abc import Callable, Sequence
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
        records = self._poll()
        while not any(isinstance(record, Exchange) for record in records):
            progress(0, 0)
            time.sleep(POLL_SECONDS)
            records += self._poll()
        return Analysis(records, paths=self._paths, **self._options)

    def catch_up(self, analysis: Analysis) -> Analysis | None:
        """The analysis with what the log has gained; None if it has gained nothing."""
        if not (records := self._poll()):
            return None
        return analysis if analysis.extend(records) else self.load(lambda done, total: None)

    def _poll(self) -> list[Exchange | Skipped]:
        return [record for tail in self._tails for record in tail.poll()]
