"""Bedrock Converse, where a cache marker is a list element of its own."""

from typing import Any

from prefixscope.dialects import media
from prefixscope.dialects.base import (
    LIFETIMES,
    Dialect,
    Message,
    Part,
    call_part,
    media_part,
    other_part,
    result_part,
    tool_part,
)
from prefixscope.dialects.wire import Json, as_list, dig, json_text, unless, without
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import ASSISTANT, DEFAULT_LIFETIME


class BedrockConverse(Dialect):
    name = "Bedrock Converse"
    tools_keys = ("toolConfig",)
    system_keys = ("system",)
    parameter_keys = ("toolConfig", "additionalModelRequestFields", "outputConfig")

    def tools(self, item: Any) -> list[Part]:
        return [self._tool(tool) if "toolSpec" in tool else self._part(tool, Kind.TOOL) for tool in item["tools"]]

    def _tool(self, tool: Json) -> Part:
        spec = tool["toolSpec"]
        rest = without(spec, ("name", "description", "inputSchema"))
        return tool_part(tool, spec["name"], spec.get("description"), dig(spec, "inputSchema", "json"), rest)

    def content(self, value: Any) -> list[Part]:
        return [self._part(block, Kind.TEXT) for block in as_list(value)]

    def _part(self, block: Json, otherwise: Kind) -> Part:
        if "cachePoint" in block:
            return Part(None, "", block, lifetime=LIFETIMES.get(dig(block, "cachePoint", "ttl"), DEFAULT_LIFETIME))
        if "text" in block:
            return Part(Kind.TEXT, json_text(block["text"]), block)
        if call := block.get("toolUse"):
            return call_part(block, call.get("name"), call.get("toolUseId"), call.get("input", {}))
        if result := block.get("toolResult"):
            return result_part(block, result.get("toolUseId"), self.content(result.get("content")))
        if reasoning := block.get("reasoningContent"):
            if text := dig(reasoning, "reasoningText", "text"):
                return Part(Kind.THINKING, json_text(text), block)
            return media_part(block, media.sealed(reasoning), Kind.THINKING)
        if "image" in block:
            return media_part(block, media.image(dig(block, "image", "source", "bytes") or block["image"]))
        if "document" in block or "video" in block:
            return media_part(block, media.file(block))
        return other_part(block, otherwise)

    def messages(self, item: Any) -> list[Message]:
        return [Message(str(item["role"]), self.content(item["content"]))]

    def parameters(self, fields: Json) -> Json:
        extra = fields.get("additionalModelRequestFields")
        return {
            "tool_choice": unless(dig(fields, "toolConfig", "toolChoice"), {"auto": {}}),
            "thinking": unless(dig(extra, "thinking"), {"type": "disabled"}),
            "effort": unless(dig(extra, "output_config", "effort"), "high"),
            "format": dig(fields, "outputConfig", "textFormat"),
        }

    def reply(self, response: Json) -> list[Message]:
        message = dig(response, "output", "message")
        return self.messages(message | {"role": ASSISTANT}) if message else []

    def text_wire(self, text: str, role: str) -> Any:
        return {"text": text}

    def with_marker(self, wire: Any, marker: Json) -> list[Any]:
        ttl = dig(marker, "cache_control", "ttl")
        return [wire, {"cachePoint": {"type": "default"} | ({"ttl": ttl} if ttl else {})}]

    def tools_wire(self, tools: list[Any], original: Any) -> Any:
        return (original or {}) | {"tools": tools}

    def system_wire(self, parts: list[Any], original: Any) -> Any:
        return parts
