"""The log formats, in the order in which they are tried."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from prefixscope.logs.format import Format, Item
from prefixscope.logs.formats import vcr
from prefixscope.logs.formats.claude_code import ClaudeCode
from prefixscope.logs.formats.claude_tap import ClaudeTap
from prefixscope.logs.formats.claude_trace import ClaudeTrace
from prefixscope.logs.formats.codex import Codex
from prefixscope.logs.formats.deepseek_harness import DeepSeekHarness
from prefixscope.logs.formats.har import Har
from prefixscope.logs.formats.langfuse import Langfuse
from prefixscope.logs.formats.litellm import LiteLlm
from prefixscope.logs.formats.lmcache import LmCache
from prefixscope.logs.formats.native import Native
from prefixscope.logs.formats.otlp import Otlp
from prefixscope.logs.formats.raw_bodies import RawBodyIndex


class DocumentFormat(NamedTuple):
    """A format that is not JSON, and is read as a whole."""

    name: str
    looks_like: Callable[[bytes], bool]
    read: Callable[[bytes, str], Iterable[Item]]


RECORD_FORMATS: tuple[type[Format], ...] = (
    Har,
    ClaudeTap,
    ClaudeTrace,
    ClaudeCode,
    RawBodyIndex,
    Codex,
    DeepSeekHarness,
    LiteLlm,
    Otlp,
    Langfuse,
    vcr.JsonCassette,
    LmCache,
    Native,  # The loosest layout comes last.
)


def document_format(head: bytes) -> DocumentFormat | None:
    if head.startswith(b"{"):
        return None
    from prefixscope.logs import scenario  # Slow to import, and of no use for JSON.

    formats = (
        DocumentFormat(vcr.JsonCassette.name, vcr.looks_like_cassette, vcr.read_cassette),
        DocumentFormat("scenario", scenario.looks_like_scenario, scenario.read_scenario),
    )
    return next((document for document in formats if document.looks_like(head)), None)
