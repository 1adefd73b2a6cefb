"""Model calls as tracing tools describe them: the GenAI and OpenInference attributes, and nested spans."""

import re
from typing import Any

from prefixscope.dialects.usage import usage_of
from prefixscope.dialects.wire import Body, Json, as_list, count, dig, first_of, to_body
from prefixscope.logs.calls import has_prompt, is_damaged, settle
from prefixscope.logs.exchange import Exchange, Loss, Skipped
from prefixscope.logs.format import Item, as_name, as_object, embedded
from prefixscope.logs.messages import chat_body, is_fragment
from prefixscope.prompts.usage import Usage

_NUMBERED = re.compile(r"(\d+)\.(.+)")
_CUT_TEXT = re.compile(rb"__REDACTED__|@@@langfuseMedia:")
_MESSAGE_KEYS = ("gen_ai.input.messages", "ai.prompt.messages")
_SAME_CALL = "a span around another span of the same call"


class Nesting:
    """A framework's span and the SDK's span inside it describe one call, and may come in either order."""

    def __init__(self) -> None:
        self._parents: set[str | None] = set()
        self._counted: dict[str | None, Usage | None] = {}

    def expect(self, parent: str | None) -> None:
        """Note the parent of a model call. Doing so for a whole batch first makes its order irrelevant."""
        if parent:
            self._parents.add(parent)

    def settle(self, exchange: Exchange, span: str | None, parent: str | None) -> Item:
        if span in self._parents or (exchange.usage and self._counted.get(parent) == exchange.usage):
            return Skipped(exchange.origin, _SAME_CALL, harmless=True)
        if exchange.body is None and exchange.usage is None:
            return Skipped(exchange.origin, "the span has neither a prompt nor token counts")
        if span:
            self._counted[span] = exchange.usage
        exchange.call_id = exchange.call_id or span
        return settle(exchange)


def span_usage(total: Any, read: Any, write: Any, output: Any, write_long: Any = None) -> Usage | None:
    """The conventions count cached tokens in the input, but some libraries pass on Anthropic's smaller figure."""
    if read is None and write is not None:
        read = 0  # OpenInference leaves out a count of zero.
    inclusive = (count(total) or 0) >= (count(read) or 0) + (count(write) or 0)
    return usage_of(total, read, write, write_long, output, inclusive=inclusive)


def attribute_usage(attributes: Json) -> Usage | None:
    def cached(openinference: str, *names: str) -> Any:
        keys = [f"gen_ai.usage.{name}{joint}input_tokens" for name in names for joint in "._"]
        return first_of(attributes, f"llm.token_count.prompt_details.{openinference}", *keys)

    return span_usage(
        first_of(attributes, "llm.token_count.prompt", "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        cached("cache_read", "cache_read", "cached"),
        cached("cache_write", "cache_creation", "cache_write"),
        first_of(
            attributes, "llm.token_count.completion", "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"
        ),
    )


def set_prompt(exchange: Exchange, logged_input: Any, attributes: Json, parameters: Json, *, dropped: bool) -> None:
    """Give the exchange the best request that the span holds, and say what is missing from it.

    `dropped` says that the span lost some attributes, so that numbered ones cannot be trusted.
    """
    logged, lost = embedded(logged_input), set()
    if isinstance(logged, dict) and "model" in logged and has_prompt(logged) and not _is_framework_object(logged):
        body: Body | None = to_body(logged)
    else:
        body = _converted_body(logged, {} if dropped else _flattened(attributes), attributes, parameters)
        if body:
            # Arguments and schemas have been through the tool's own serialiser.
            lost.add(Loss.KEY_ORDER)
            if not any(b'"cache_control"' in bytes(value) for value in body.values()):
                lost.add(Loss.MARKERS)
            if "tools" not in body and b'"tool_calls"' in bytes(body["messages"]):
                lost.add(Loss.TOOLS)
    if body and not is_fragment(body, exchange.usage):
        if any(_CUT_TEXT.search(value) for value in body.values()):
            lost.add(Loss.TEXT)
        exchange.body, exchange.lost = body, frozenset(lost)
    else:
        exchange.damaged = is_damaged(logged_input) or is_damaged(first_of(attributes, *_MESSAGE_KEYS))


def _is_framework_object(logged: Json) -> bool:
    items = as_list(logged.get("messages"))
    return not all(isinstance(item, dict) and "role" in item and "parts" not in item for item in items)


def _converted_body(logged: Any, flattened: Json, attributes: Json, parameters: Json) -> Body | None:
    system = embedded(attributes.get("gen_ai.system_instructions")) or parameters.get("instructions")
    tools = (
        dig(logged, "tools")
        or first_of(attributes, "gen_ai.tool.definitions", "ai.prompt.tools")
        or flattened.get("tools")
        or parameters.get("tools")
        or as_object(attributes.get("model_request_parameters")).get("function_tools")
    )
    messages = logged if isinstance(logged, list) else dig(logged, "messages")
    candidates = (
        (first_of(attributes, *_MESSAGE_KEYS), system),
        (messages, dig(logged, "system") or system),
        (flattened.get("messages"), None),
    )
    for candidate, instructions in candidates:
        items = embedded(candidate)
        if isinstance(items, list):
            has_system = any(dig(item, "role") == "system" for item in items[:1])
            if body := chat_body(items, system=None if has_system else instructions, tools=tools):
                return body
    if isinstance(logged, str) and logged and not logged.startswith(("{", "[")):
        return chat_body([{"role": "user", "content": logged}], system=system, tools=tools)
    return None


def _flattened(attributes: Json) -> Json:
    """Messages and tools that are spread over attributes such as `llm.input_messages.3.message.role`."""
    messages = [_flat_message(fields, "message.") for fields in _numbered(attributes, "llm.input_messages.")]
    tools = [fields.get("tool.json_schema") for fields in _numbered(attributes, "llm.tools.")]
    return {
        "messages": messages or [_flat_message(fields, "") for fields in _numbered(attributes, "gen_ai.prompt.")],
        "tools": tools or _numbered(attributes, "llm.request.functions."),
    }


def _numbered(attributes: Json, prefix: str) -> list[Json]:
    groups: dict[int, Json] = {}
    for key, value in attributes.items():
        if key.startswith(prefix) and (match := _NUMBERED.fullmatch(key, len(prefix))):
            groups.setdefault(int(match[1]), {})[match[2]] = value
    return [groups[number] for number in sorted(groups)]


def _flat_message(fields: Json, prefix: str) -> Json:
    parts = [
        {"type": "image", "uri": link} if (link := part.get("message_content.image.image.url")) else text
        for part in _numbered(fields, f"{prefix}contents.")
        if (text := part.get("message_content.text")) or "message_content.image.image.url" in part
    ]
    message = {
        "role": as_name(fields.get(f"{prefix}role")) or "user",
        "content": parts or fields.get(f"{prefix}content"),
    }
    message["tool_calls"] = [
        {key.rpartition(".")[2]: value for key, value in call.items()}
        for call in _numbered(fields, f"{prefix}tool_calls.")
    ]
    if call_id := fields.get(f"{prefix}tool_call_id"):
        message["tool_call_id"] = call_id
    return message
