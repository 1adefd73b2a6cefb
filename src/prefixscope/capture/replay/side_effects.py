"""Find the requests that would do more than generate text if they were sent again."""

import re
from typing import Any

from prefixscope.dialects.base import Dialect
from prefixscope.dialects.detect import CONVERSE, GEMINI, RESPONSES
from prefixscope.dialects.wire import Body, as_list, dig, parse

SERVER_TOOL_FIELDS = ("mcp_servers", "container", "web_search_options", "search_parameters", "plugins", "data_sources")
# Tools that only ask the client to act. A type that is not listed may run on the server.
_CLIENT_TOOL = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|tool_search\w*|computer\w*|(bash|text_editor|memory)_\d+"
)
_GEMINI_CLIENT_TOOLS = ("functionDeclarations", "function_declarations", "computerUse", "computer_use")


def uses_server_tools(body: Body, dialect: Dialect) -> bool:
    """Whether the server could search, run code or call an MCP server, with the credentials that the body holds."""
    if any(parse(body[name]) not in (None, []) for name in SERVER_TOOL_FIELDS if name in body):
        return True
    tools = [tool for key in dialect.tools_keys if key in body for tool in as_list(parse(body[key]))]
    if dialect is GEMINI:
        return any(value is not None and kind not in _GEMINI_CLIENT_TOOLS for t in tools for kind, value in t.items())
    if dialect is CONVERSE:
        return any("systemTool" in tool for config in tools for tool in config["tools"])
    if dialect is RESPONSES and b'"tools"' in (history := bytes(body.get("input", b""))):
        mounting = (item for item in as_list(parse(history)) if dig(item, "type") != "mcp_list_tools")
        tools += [tool for item in mounting for tool in as_list(dig(item, "tools"))]
    return not all(map(_runs_on_client, tools))


def _runs_on_client(tool: Any) -> bool:
    kind = str(dig(tool, "type") or "function")
    return bool(_CLIENT_TOOL.fullmatch(kind)) or (kind == "shell" and dig(tool, "environment", "type") == "local")
