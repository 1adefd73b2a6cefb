"""OpenAI Responses."""

from typing import Any

from prefixscope.dialects import media
from prefixscope.dialects.base import Message, Part, call_part, marked, media_part, other_part, plain_text, result_part
from prefixscope.dialects.openai_chat import OpenAIChat
from prefixscope.dialects.wire import Body, Json, as_list, has
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import ASSISTANT

_UNRENDERED = ("id", "status")


class OpenAIResponses(OpenAIChat):
    name = "OpenAI Responses"
    system_keys = ("instructions",)
    history_key = "input"

    def messages(self, item: Any) -> list[Message]:
        if isinstance(item, str):
            return [Message("user", self.content(item))]
        kind = str(item.get("type") or "message")
        if kind == "message":
            return [Message(str(item["role"]), self.content(item.get("content")))]
        if kind in ("function_call", "custom_tool_call"):
            arguments = item.get("arguments") or item.get("input") or ""
            return [Message(ASSISTANT, [call_part(item, item.get("name"), item.get("call_id"), arguments)])]
        if kind in ("function_call_output", "custom_tool_call_output"):
            return [Message("tool", [marked(result_part(item, item.get("call_id"), self.content(item.get("output"))))])]
        if kind == "reasoning":
            return [Message(ASSISTANT, [_reasoning(item)])]
        if kind in ("compaction", "item_reference"):
            return [Message("user", [media_part(item, media.sealed(item.get("encrypted_content") or item.get("id")))])]
        called = kind.endswith("_call")
        part = other_part({k: v for k, v in item.items() if k not in _UNRENDERED}, Kind.CALL if called else Kind.RESULT)
        part.wire = item
        return [Message(ASSISTANT if called else "tool", [part])]

    def reply(self, response: Json) -> list[Message]:
        return [message for item in as_list(response.get("output")) for message in self.messages(item)]

    def hidden_state(self, body: Body) -> str | None:
        if has(body, "conversation"):
            return "the conversation that the server holds"
        return "the prompt template that the server holds" if has(body, "prompt") else None

    def text_wire(self, text: str, role: str) -> Any:
        return {"type": "output_text" if role == ASSISTANT else "input_text", "text": text}

    def system_wire(self, parts: list[Any], original: Any) -> Any:
        return plain_text(parts)

    def message_wire(self, role: str, parts: list[tuple[Kind, Any]], original: Json) -> list[Any]:
        if (original.get("type") or "message") == "message":
            return super().message_wire(role, parts, original)
        (_, item), *more = parts  # an item of its own, which added text cannot join
        return [item, *(super().message_wire(role, more, {}) if more else ())]


def _reasoning(item: Json) -> Part:
    if text := "".join(str(part.get("text", "")) for part in as_list(item.get("content"))):
        return Part(Kind.THINKING, text, item)
    return media_part(item, media.sealed(item.get("encrypted_content") or item.get("id")), Kind.THINKING)
