"""Scenarios: TOML files that describe a prompt and its traffic, and open like a log."""

import re
from collections.abc import Iterator

from prefixscope.logs.exchange import Exchange
from prefixscope.logs.scenario.loading import load_scenario
from prefixscope.logs.scenario.source import Source
from prefixscope.logs.scenario.traffic import play

__all__ = ["looks_like_scenario", "read_scenario"]

_JSON_START = re.compile(rb'[{"]|\[\s*[{"\]]')
_SCENARIO_LINE = re.compile(
    rb"""^[ \t]*(?:
        version[ \t]*=[ \t]*["']?\d+["']?[ \t]*(?:\#|\r?$)
      | base[ \t]*=[ \t]*["']
      | \[\[?[ \t]*(?:prompt|sections|variables|tools|conversations|traffic|changes)[ \t]*[.\]]
    )""",
    re.MULTILINE | re.VERBOSE,
)


def looks_like_scenario(head: bytes) -> bool:
    """Whether a file opens like a scenario. One telling line is enough, so a typo elsewhere gets its own error."""
    head = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    return b"\0" not in head and not _JSON_START.match(head) and bool(_SCENARIO_LINE.search(head))


def read_scenario(data: bytes, origin: str) -> Iterator[Exchange]:
    """The scenario's requests, in order of time. A missing value or a passed limit raises while iterating."""
    return play(load_scenario(Source(data, origin)))
