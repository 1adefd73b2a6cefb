"""Anthropic Messages, also as Bedrock's InvokeModel and Vertex carry it."""

from typing import Any

from prefixscope.dialects import media
from prefixscope.dialects.base import (
    MARKER_KEYS,
    Dialect,
    Message,
    Part,
    call_part,
    lifetime_of,
    marked,
    media_part,
    other_part,
    result_part,
    tool_part,
)
from prefixscope.dialects.wire import Body, Json, as_list, dig, json_text, parse, unless, without
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import ASSISTANT, DEFERRED_TOOL, WEB_TOOL


class Anthropic(Dialect):
    name = "Anthropic Messages"
    system_keys = ("system",)
    parameter_keys = (
        *("tool_choice", "thinking", "output_config", "output_format", "speed", "inference_geo"),
        *("context_management", "cache_control", "betas"),
    )

    def tools(self, item: Any) -> list[Part]:
        rest = without(item, ("name", "description", "input_schema", "defer_loading", *MARKER_KEYS))
        rest["type"] = unless(rest.get("type"), "custom")
        part = tool_part(
            item, item.get("name") or rest["type"], item.get("description"), item.get("input_schema"), rest
        )
        if item.get("defer_loading"):
            part.role = DEFERRED_TOOL
        elif str(item.get("type")).startswith(("web_search", "web_fetch")):
            part.role = WEB_TOOL
        return [part]

    def content(self, value: Any) -> list[Part]:
        if isinstance(value, str):
            return [Part(Kind.TEXT, value, value)]
        return [marked(self._part(block)) for block in as_list(value)]

    def _part(self, block: Any) -> Part:
        if isinstance(block, str):
            return Part(Kind.TEXT, block, block)
        match block.get("type"):
            case "text":
                return Part(Kind.TEXT, json_text(block["text"]), block)
            case "tool_use" | "server_tool_use" | "mcp_tool_use":
                return call_part(block, block.get("name"), block.get("id"), block.get("input", {}))
            case "tool_result" | "mcp_tool_result":
                label = f"{block.get('tool_use_id')}{' (error)' if block.get('is_error') else ''}"
                return result_part(block, label, self.content(block.get("content")))
            case "thinking" if unless(block.get("thinking"), "", "<REDACTED>"):
                return Part(Kind.THINKING, json_text(block["thinking"]), block)
            case "thinking" | "redacted_thinking":
                return media_part(block, media.sealed(block.get("signature") or block.get("data")), Kind.THINKING)
            case "image":
                return media_part(block, media.image(_source(block)))
            case "document" if dig(block, "source", "type") not in ("text", "content"):
                return media_part(block, media.file(_source(block)))
        return other_part(block)

    def messages(self, item: Any) -> list[Message]:
        parts = self.content(item["content"])
        if parts and (lifetime := lifetime_of(item)) is not None:  # LiteLLM takes a marker on the message
            parts[-1].lifetime = lifetime
        return [Message(str(item["role"]), parts)]

    def parameters(self, fields: Json) -> Json:
        return {
            "tool_choice": unless(fields.get("tool_choice"), {"type": "auto"}),
            "thinking": unless(fields.get("thinking"), {"type": "disabled"}),
            "effort": unless(dig(fields, "output_config", "effort"), "high"),
            "format": dig(fields, "output_config", "format") or fields.get("output_format"),
            "speed": unless(fields.get("speed"), "standard"),
            "inference_geo": unless(fields.get("inference_geo"), "global"),
            "context_management": fields.get("context_management"),
            "automatic_marker": lifetime_of(fields),
        }

    def reply(self, response: Json) -> list[Message]:
        return [Message(ASSISTANT, self.content(response["content"]))] if response.get("content") else []

    def hidden_state(self, body: Body) -> str | None:
        continues = "thread" in body and dig(parse(body["thread"]), "type") == "continue"
        return "the thread that the server holds" if continues else None


def _source(block: Json) -> Any:
    return dig(block, "source", "data") or block.get("source")
