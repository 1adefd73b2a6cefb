"""The log formats, in the order in which they are tried."""

from prefixscope.logs.format import Format
from prefixscope.logs.formats.claude_trace import ClaudeTrace
from prefixscope.logs.formats.native import Native

RECORD_FORMATS: tuple[type[Format], ...] = (
    ClaudeTrace,
    Native,
)
