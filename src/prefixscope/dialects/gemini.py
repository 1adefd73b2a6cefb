"""Gemini generateContent, whose fields may be spelt in camel case or with underscores."""

import re
from functools import cache
from typing import Any

from prefixscope.dialects import media
from prefixscope.dialects.base import Dialect, Message, Part, call_part, media_part, other_part, result_part, tool_part
from prefixscope.dialects.wire import Body, Json, as_list, dig, has, json_text, without
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import ASSISTANT

_SCHEMA_KEYS = ("parameters", "parametersJsonSchema", "parameters_json_schema")


def field(wire: Any, name: str) -> Any:
    return (wire.get(name) or wire.get(_with_underscores(name))) if isinstance(wire, dict) else None


@cache
def _with_underscores(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


class Gemini(Dialect):
    name = "Gemini"
    system_keys = ("systemInstruction", "system_instruction")
    history_key = "contents"
    parameter_keys = ("toolConfig", "tool_config", "generationConfig", "generation_config")

    def tools(self, item: Any) -> list[Part]:
        if not (functions := field(item, "functionDeclarations")):
            return [tool_part(item, next(iter(item), "tool"), None, None, item)]
        return [
            tool_part(
                function,
                function["name"],
                function.get("description"),
                next(filter(None, map(function.get, _SCHEMA_KEYS)), None),
                without(function, ("name", "description", *_SCHEMA_KEYS)),
            )
            for function in functions
        ]

    def system(self, value: Any) -> list[Part]:
        return self.content(value.get("parts") if isinstance(value, dict) else value)

    def content(self, value: Any) -> list[Part]:
        return [self._part(part) for part in as_list(value)]

    def _part(self, part: Any) -> Part:
        if isinstance(part, str):
            return Part(Kind.TEXT, part, part)
        if part.get("text") is not None:
            return Part(Kind.THINKING if part.get("thought") else Kind.TEXT, json_text(part["text"]), part)
        if call := field(part, "functionCall"):
            return call_part(part, call.get("name"), None, call.get("args", {}))
        if result := field(part, "functionResponse"):
            content = [Part(Kind.TEXT, json_text(result.get("response")), None), *self.content(result.get("parts"))]
            return result_part(part, result.get("name"), content)
        if blob := field(part, "inlineData") or field(part, "fileData"):
            source = blob.get("data") or field(blob, "fileUri")
            if not str(field(blob, "mimeType")).startswith("image/"):
                return media_part(part, media.file(source))
            level = str(dig(field(part, "mediaResolution"), "level") or "").lower().removeprefix("media_resolution_")
            return media_part(part, media.image(str(source).replace("-", "+").replace("_", "/"), level))
        return other_part(part)

    def messages(self, item: Any) -> list[Message]:
        if isinstance(item, str):
            return [Message("user", self.content(item))]
        return [Message(ASSISTANT if item.get("role") == "model" else "user", self.content(item.get("parts")))]

    def parameters(self, fields: Json) -> Json:
        config = field(fields, "generationConfig")
        return {
            "tool_choice": field(fields, "toolConfig"),
            "format": field(config, "responseSchema") or field(config, "responseJsonSchema"),
        }

    def reply(self, response: Json) -> list[Message]:
        content = dig(next(iter(as_list(response.get("candidates"))), None), "content")
        return self.messages(content | {"role": "model"}) if content else []

    def hidden_state(self, body: Body) -> str | None:
        explicit = has(body, "cachedContent") or has(body, "cached_content")
        return "the explicit cache that the server holds" if explicit else None

    def text_wire(self, text: str, role: str) -> Any:
        return {"text": text}

    def with_marker(self, wire: Any, marker: Json) -> list[Any]:
        return [wire]

    def tools_wire(self, tools: list[Any], original: Any) -> Any:
        keys = (key for item in as_list(original) for key in item if key.startswith("function"))
        functions = [tool for tool in tools if "name" in tool]
        others = [tool for tool in tools if "name" not in tool]
        return [*([{next(keys, "functionDeclarations"): functions}] if functions else []), *others]

    def system_wire(self, parts: list[Any], original: Any) -> Any:
        return (original if isinstance(original, dict) else {}) | {"parts": parts}

    def message_wire(self, role: str, parts: list[tuple[Kind, Any]], original: Json) -> list[Any]:
        return [{"role": "model" if role == ASSISTANT else "user"} | original | {"parts": [wire for _, wire in parts]}]
