"""Roll up all requests with one cause and section."""

from collections.abc import Iterable

from msgspec import Struct

from prefixscope.diagnosis.causes import Blame, Cause
from prefixscope.diagnosis.verdict import Verdict


class Finding(Struct, eq=False):
    cause: Cause
    section: str | None
    worst: Verdict
    """The request that lost the most to it."""
    blame: Blame
    """Its part in that request."""
    numbers: list[int]
    wasted_tokens: int = 0
    wasted_cost: float | None = 0.0
    expected: bool = True
    fix: tuple[str, ...] = ()
    """Arguments for `simulate`; none where no edit helps."""


class Findings:
    def __init__(self) -> None:
        self._found: dict[tuple[Cause, str | None], Finding] = {}

    def add(self, verdicts: Iterable[Verdict]) -> "Findings":
        for verdict in verdicts:
            for blame in verdict.blames if verdict.is_break else ():
                if (finding := self._found.get(key := (blame.cause, blame.section))) is None:
                    finding = self._found[key] = Finding(blame.cause, blame.section, verdict, blame, [])
                elif (blame.cost or 0, blame.tokens) > (finding.blame.cost or 0, finding.blame.tokens):
                    finding.worst, finding.blame = verdict, blame
                finding.numbers.append(verdict.call.request.number)
                finding.wasted_tokens += blame.tokens
                finding.wasted_cost = total_cost((finding.wasted_cost, blame.cost))
                finding.expected = finding.expected and blame.expected
        return self

    def by_cost(self) -> list[Finding]:
        """What needs fixing comes before what is expected. Without a price for each, tokens decide."""
        priced = all(finding.wasted_cost is not None for finding in self._found.values())
        return sorted(
            self._found.values(),
            key=lambda finding: (finding.expected, -(finding.wasted_cost or 0) * priced, -finding.wasted_tokens),
        )


def total_cost(costs: Iterable[float | None]) -> float | None:
    total = 0.0
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total
