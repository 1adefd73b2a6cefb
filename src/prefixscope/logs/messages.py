"""The message forms of tracing tools and agent frameworks, as OpenAI Chat.

One target shape for all of them keeps a conversation in one dialect from its first request to its last.
"""

from typing import Any

from prefixscope.dialects.wire import Body, Json, as_list, dig, first_of, json_text, to_body
from prefixscope.logs.format import as_object, embedded
from prefixscope.prompts.usage import Usage

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant"}
_TEXT = ("text", "input_text", "output_text")
_REASONING = ("reasoning", "thinking")
_CALL = ("tool_call", "tool-call", "tool_use", "function_call")
_RESULT = ("tool_call_response", "tool-result", "tool_result", "function_call_output")
_CALL_ID_KEYS = ("call_id", "toolCallId", "tool_use_id", "id")


def chat_body(items: list[Any], *, system: Any = None, tools: Any = None) -> Body | None:
    """None unless the items are messages."""
    definitions = [embedded(tool) for tool in as_list(embedded(tools))]
    messages = chat_messages({"role": "system", "content": system}) if system else []
    for item in items:
        if not isinstance(item, dict) or not ("role" in item or "type" in item):
            return None
        # LangChain logs its tool definitions as if they were the last messages.
        if item.get("role") == "tool" and "tool_call_id" not in item and _is_definition(item.get("content")):
            definitions.append(item["content"])
        else:
            messages += chat_messages(item)
    if not items:
        return None
    return to_body({"messages": messages} | ({"tools": chat_tools(definitions)} if definitions else {}))


def chat_tools(definitions: list[Any]) -> list[Json]:
    tools = []
    for tool in map(as_object, definitions):
        schema = first_of(tool, "parameters", "input_schema", "inputSchema", "parameters_json_schema")
        if "name" in tool:
            function = {"name": tool["name"], "description": tool.get("description"), "parameters": embedded(schema)}
            tool = {"type": "function", "function": function} | _marker(tool)
        if tool:
            tools.append(tool)
    return tools


def chat_messages(item: Json) -> list[Json]:
    """Usually one message. Tool results become messages of their own, ahead of the rest."""
    if "role" not in item and item["type"] in (*_CALL, *_RESULT, *_REASONING):
        item = {"role": "assistant", "content": [item]}
    role = item.get("role") or item["type"]
    message: Json = {"role": _ROLES.get(role, role), "content": []} | _marker(item)
    results, calls = [], []
    for part in as_list(first_of(item, "parts", "content")):
        kind = dig(part, "type")
        if kind in _CALL:
            calls.append(_call(part))
        elif kind in _RESULT:
            results.append(_result(part))
        elif kind in _REASONING:
            thought = first_of(part, "text", "content", "thinking", "summary")
            message["reasoning_content"] = message.get("reasoning_content", "") + json_text(thought or "")
        elif part != "":
            message["content"].append(_content(part))
    listed = item.get("tool_calls") or dig(item, "additional_kwargs", "tool_calls")
    if calls := calls or [_call(call) for call in as_list(embedded(listed))]:
        message["tool_calls"] = calls
    if "tool_call_id" in item:
        message |= {"role": "tool", "tool_call_id": item["tool_call_id"]}
    return results if results and not (message["content"] or calls) else [*results, message]


def is_fragment(body: Body, usage: Usage | None) -> bool:
    """Whether a log kept only a scrap of the prompt: no token is shorter than a byte."""
    if usage is None or "previous_response_id" in body or "conversation" in body:
        return False
    if sum(map(len, body.values())) >= usage.input:
        return False
    # A link to an image or a file stands for many tokens.
    return not any(link in bytes(value) for value in body.values() for link in (b"image", b"file_id", b"document"))


def _marker(fields: Json) -> Json:
    return {"cache_control": fields["cache_control"]} if fields.get("cache_control") else {}


def _is_definition(content: Any) -> bool:
    return isinstance(content, dict) and ("function" in content or ("name" in content and "description" in content))


def _content(part: Any) -> Json:
    if not isinstance(part, dict) or not part.keys() & {"type", "text"}:
        return {"type": "text", "text": json_text(part)}
    if part.get("type", "text") in _TEXT:
        return {"type": "text", "text": json_text(first_of(part, "text", "content", "value") or "")} | _marker(part)
    if part["type"] in ("image", "blob", "uri") and part.get("modality", "image") == "image":
        source = dig(part, "source", "data") or dig(part, "source", "url") or dig(part, "image", "image", "url")
        link = source or first_of(part, "uri", "content", "image", "data") or part
        return {"type": "image_url", "image_url": {"url": json_text(link)}} | _marker(part)
    return part


def _call(call: Json) -> Json:
    function = call.get("function") or call
    arguments = json_text(first_of(function, "arguments", "args", "input") or {})
    named = {"name": first_of(function, "name", "toolName"), "arguments": arguments}
    return {"id": first_of(call, *_CALL_ID_KEYS), "type": "function", "function": named} | _marker(call)


def _result(result: Json) -> Json:
    output = first_of(result, "response", "result", "output", "content")
    parts = output if isinstance(output, list) else [output or ""]
    content = [_content(part) for part in parts]
    return {"role": "tool", "tool_call_id": first_of(result, *_CALL_ID_KEYS), "content": content} | _marker(result)
