"""How long a server takes to compute a prompt, as far as the log or the settings say."""

from collections.abc import Iterable

from prefixscope.caches.rules import Rules
from prefixscope.diagnosis.verdict import Verdict


class Prefill:
    """Fits time to first token as a fixed delay plus a time for each token that was not read from the cache."""

    def __init__(self) -> None:
        self._count = 0
        self._tokens = self._seconds = self._squares = self._products = 0.0

    def add(self, verdicts: Iterable[Verdict]) -> None:
        for verdict in verdicts:
            if seconds := verdict.call.request.first_token:
                tokens = verdict.call.total - verdict.states.read
                self._count += 1
                self._tokens += tokens
                self._seconds += seconds
                self._squares += tokens * tokens
                self._products += tokens * seconds

    def _fit(self) -> tuple[float, float] | None:
        spread = self._count * self._squares - self._tokens**2
        if self._count < 2 or spread <= 0:
            return None
        slope = (self._count * self._products - self._tokens * self._seconds) / spread
        delay = (self._seconds - slope * self._tokens) / self._count
        if slope <= 0:
            return None
        return (delay, slope) if delay >= 0 else (0.0, self._seconds / self._tokens)

    def seconds(self, tokens: float, rules: Rules) -> float | None:
        """The time to compute that many tokens."""
        if rules.prefill_rate:
            return tokens / rules.prefill_rate
        fit = self._fit()
        if fit is None and not rules.hosted and self._tokens:  # on one's own server, little else delays the first token
            fit = (0.0, self._seconds / self._tokens)
        return tokens * fit[1] if fit else None

    def first_token(self, tokens: float, rules: Rules) -> float | None:
        """The estimated time to first token of a request that computes that many."""
        seconds, fit = self.seconds(tokens, rules), self._fit()
        return None if seconds is None else seconds + (fit[0] if fit and not rules.prefill_rate else 0)
