"""OpenAI Chat Completions, which DeepSeek, OpenRouter and the self-hosted engines speak too."""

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
    plain_text,
    result_part,
    tool_part,
)
from prefixscope.dialects.wire import Json, as_list, dig, json_text, unless, without
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import ASSISTANT, DEFERRED_TOOL


class OpenAIChat(Dialect):
    name = "OpenAI Chat"
    tools_keys = ("tools", "functions")
    parameter_keys: tuple[str, ...] = (
        *("tool_choice", "parallel_tool_calls", "response_format", "reasoning_effort", "reasoning", "verbosity"),
        *("text", "thinking", "service_tier", "prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
        *("cache_salt", "user_id", "cache_control", "cache_prompt"),
    )

    def tools(self, item: Any) -> list[Part]:
        function = item.get("function") or item.get("custom") or item
        rest = without(function, ("name", "description", "parameters", "type", "defer_loading", *MARKER_KEYS))
        name = function.get("name") or item.get("type")
        part = tool_part(item, name, function.get("description"), function.get("parameters"), rest)
        if item.get("defer_loading") or function.get("defer_loading"):
            part.role = DEFERRED_TOOL
        return [part]

    def content(self, value: Any) -> list[Part]:
        return [marked(self._part(part)) for part in as_list(value) if part != ""]

    def _part(self, part: Any) -> Part:
        if isinstance(part, str):
            return Part(Kind.TEXT, part, part)
        match part.get("type"):
            case "text" | "input_text" | "output_text":
                return Part(Kind.TEXT, json_text(part["text"]), part)
            case "image_url" | "input_image":
                source = dig(part, "image_url", "url") or part.get("image_url") or part.get("file_id")
                detail = dig(part, "image_url", "detail") or part.get("detail")
                return media_part(part, media.image(source, unless(detail, "auto")))
            case "file" | "input_file" | "input_audio" | "video_url":
                return media_part(part, media.file(without(part, MARKER_KEYS)))
        return other_part(part)

    def messages(self, item: Any) -> list[Message]:
        role = str(item["role"])
        parts = self.content(item.get("content"))
        if role in ("tool", "function"):
            parts = [result_part(item, item.get("tool_call_id") or item.get("name"), parts)]
        if thought := item.get("reasoning_content") or item.get("reasoning"):
            parts.insert(0, Part(Kind.THINKING, json_text(thought), None))
        for call in [*as_list(item.get("tool_calls")), *as_list(item.get("function_call"))]:
            function = call.get("function") or call.get("custom") or call
            arguments = function.get("arguments") or function.get("input") or ""
            parts.append(marked(call_part(call, function.get("name"), call.get("id"), arguments)))
        if parts and (lifetime := lifetime_of(item)) is not None:
            parts[-1].lifetime = lifetime
        return [Message(role, parts)]

    def parameters(self, fields: Json) -> Json:
        shape = fields.get("response_format") or dig(fields, "text", "format")
        return {
            "tool_choice": unless(fields.get("tool_choice"), "auto"),
            "parallel_tool_calls": unless(fields.get("parallel_tool_calls"), True),
            "format": unless(shape, {"type": "text"}),
            "effort": fields.get("reasoning_effort") or dig(fields, "reasoning", "effort"),
            "thinking": fields.get("thinking") or dig(fields, "reasoning", "max_tokens"),
            "reasoning_context": dig(fields, "reasoning", "context"),
            "verbosity": unless(fields.get("verbosity") or dig(fields, "text", "verbosity"), "medium"),
            "service_tier": unless(fields.get("service_tier"), "auto", "default"),
            "retention": fields.get("prompt_cache_retention") or dig(fields, "prompt_cache_options", "ttl"),
            "cache_mode": unless(dig(fields, "prompt_cache_options", "mode"), "implicit"),
            "cache_prompt": unless(fields.get("cache_prompt"), True),
            "automatic_marker": lifetime_of(fields),
            **{key: fields.get(key) for key in ("prompt_cache_key", "cache_salt", "user_id")},
        }

    def reply(self, response: Json) -> list[Message]:
        message = dig(next(iter(as_list(response.get("choices"))), None), "message")
        return self.messages(message | {"role": ASSISTANT}) if message else []

    def with_marker(self, wire: Any, marker: Json) -> list[Any]:
        key = next((key for key in ("content", "output") if key in wire), None)
        if key is None:
            return [wire | marker]
        *parts, last = (self.text_wire(p, "tool") if isinstance(p, str) else p for p in as_list(wire[key] or ""))
        return [wire | {key: [*parts, last | marker]}]

    def message_wire(self, role: str, parts: list[tuple[Kind, Any]], original: Json) -> list[Any]:
        if parts[0][0] is Kind.RESULT:
            return [wire for _, wire in parts]
        content = [wire for kind, wire in parts if kind not in (Kind.CALL, Kind.THINKING)]
        calls = [wire for kind, wire in parts if kind is Kind.CALL]
        message = without(original, MARKER_KEYS) | {"role": role}
        if content:
            listed = isinstance(original.get("content"), list)
            message["content"] = (None if listed else plain_text(content)) or content
        if calls:
            message |= {"function_call": calls[0]} if original.get("function_call") else {"tool_calls": calls}
        return [message]
