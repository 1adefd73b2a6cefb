"""A streamed reply, put back together as the response that the provider would have sent in one piece."""

import base64
import re
import struct
from collections.abc import Callable, Iterator
from typing import Any

from prefixscope.dialects.wire import Json, parse

_LINE_END = re.compile(r"\r\n|\n|\r")
_FRAME_PRELUDE = struct.Struct(">III")
_EVENT_TYPE_HEADER = re.compile(rb":(event|exception)-type\x07\x00.([A-Za-z]+)", re.DOTALL)
_CONVERSE_EVENTS = {"messageStart", "contentBlockStart", "contentBlockDelta", "messageStop"}
_BEDROCK_TEXT_KEYS = {"completion", "generation", "outputText"}


def assemble(stream: str | bytes | list[Json]) -> Json | None:
    """Join server-sent events, Bedrock frames or parsed events. None if it is no stream of a known API.

    A stream that was cut short gives what had arrived. One that failed before it began gives its error object.
    """
    try:
        events = [event for event in map(_unwrap, _events(stream)) if isinstance(event, dict)]
        for event in events:
            if join := _joiner(event):
                return join(events)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None
    return next((event for event in events if event.get("error") or event.get("type") == "error"), None)


def _joiner(event: Json) -> Callable[[list[Json]], Json] | None:
    kind = str(event.get("type"))
    if kind in ("message_start", "message_delta", "content_block_start", "content_block_delta"):
        return _join_anthropic
    if kind.startswith("response."):
        return _join_responses
    if "choices" in event:
        return _join_choices
    if "candidates" in event or "usageMetadata" in event:
        return _join_gemini
    if not _CONVERSE_EVENTS.isdisjoint(event):
        return _join_converse
    if not _BEDROCK_TEXT_KEYS.isdisjoint(event) or ("content" in event and "stop" in event):
        return _join_text
    return None


def _events(stream: str | bytes | list[Json]) -> Iterator[Any]:
    if isinstance(stream, list):
        return iter(stream)
    if isinstance(stream, str):
        return _sse_events(stream)
    # A frame opens with its length, whose top byte is zero; text never does.
    return _frames(stream) if stream.startswith(b"\0") else _sse_events(stream.decode(errors="replace"))


def _unwrap(event: Any) -> Any:
    """The payload of an event that a logger or a gateway has wrapped."""
    if not isinstance(event, dict):
        return None
    if "event" in event and "data" in event:
        return _parse_event(event["data"]) if isinstance(event["data"], str) else event["data"]
    if isinstance(event.get("chunk"), dict) and "bytes" in event["chunk"]:
        return _parse_event(base64.b64decode(event["chunk"]["bytes"]))
    if "type" not in event and isinstance(event.get("response"), dict):
        return event["response"]
    return event


def _parse_event(data: str | bytes) -> Any:
    try:
        return parse(data)
    except ValueError:
        return None


def _sse_events(text: str) -> Iterator[Any]:
    data: list[str] = []
    for line in [*_LINE_END.split(text.removeprefix("\ufeff")), ""]:
        if line.startswith("data:"):
            data.append(line[5:])
        elif data and not line.strip():
            event = _parse_event("\n".join(data))
            # Some loggers drop the blank lines, which leaves a whole event on each data line.
            yield from map(_parse_event, data) if event is None else [event]
            data = []


def _frames(data: bytes) -> Iterator[Json]:
    """The events of `application/vnd.amazon.eventstream`, keyed by type as boto3 gives them."""
    start = 0
    while start + _FRAME_PRELUDE.size <= len(data):
        size, headers_size, _checksum = _FRAME_PRELUDE.unpack_from(data, start)
        headers_start = start + _FRAME_PRELUDE.size
        payload_start, end = headers_start + headers_size, start + size
        if not payload_start + 4 <= end <= len(data):
            return
        header = _EVENT_TYPE_HEADER.search(data, headers_start, payload_start)
        payload = _parse_event(data[payload_start : end - 4])
        if header and payload is not None:
            yield {header[2].decode() if header[1] == b"event" else "error": payload}
        start = end


class _Pieces(list[str]):
    """A text that is still arriving. It is joined once, since adding to a string each time is quadratic."""


def _extend(target: Json, key: str, text: str) -> None:
    if not isinstance(target.get(key), _Pieces):
        target[key] = _Pieces([target.get(key) or ""])
    target[key].append(text)


def _joined(value: Any) -> Any:
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, dict):
        return {key: _joined(item) for key, item in value.items()}
    return [_joined(item) for item in value] if isinstance(value, list) else value


def _overlay(target: Json, update: Json | None, *, without: tuple[str, ...] = ()) -> None:
    target.update({key: value for key, value in (update or {}).items() if value is not None and key not in without})


def _tool_input(pieces: list[str]) -> Any:
    arguments = _parse_event("".join(pieces))
    return {} if arguments is None else arguments


def _join_anthropic(events: list[Json]) -> Json:
    message: Json = {}
    usage: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                message = dict(event["message"])
                _overlay(usage, message.get("usage"))
            case "content_block_start":
                blocks[event.get("index", 0)] = dict(event["content_block"])
            case "content_block_delta":
                block = blocks.setdefault(event.get("index", 0), {"type": "text"})
                for key, value in event["delta"].items():
                    if key == "citation":
                        block["citations"] = [*(block.get("citations") or []), value]
                    elif key != "type" and isinstance(value, str):
                        _extend(block, key, value)
            case "message_delta":
                _overlay(message, event.get("delta"))
                _overlay(message, event, without=("type", "delta", "usage"))
                _overlay(usage, event.get("usage"))
    for block in blocks.values():
        if "partial_json" in block:
            block["input"] = _tool_input(block.pop("partial_json"))
    return message | {"content": _joined(list(blocks.values()))} | ({"usage": usage} if usage else {})


def _join_responses(events: list[Json]) -> Json:
    response: Json = {}
    items: dict[int, Json] = {}
    for event in events:
        if isinstance(event.get("response"), dict):
            response = event["response"]
        elif event.get("type") == "response.output_item.done":
            items[event.get("output_index", len(items))] = event["item"]
        elif event.get("type") == "error":
            response = response | {"error": event.get("error") or event}
    # Some back ends leave `output` empty in the closing event.
    return response | {"output": response.get("output") or [items[index] for index in sorted(items)]}


def _join_choices(events: list[Json]) -> Json:
    """Chat completions, and plain completions, whose choices hold `text`."""
    response: Json = {}
    choices: dict[int, Json] = {}
    calls: dict[int, dict[Any, Json]] = {}
    for event in events:
        _overlay(response, event, without=("choices", "obfuscation"))
        for part in event.get("choices") or []:
            index = part.get("index") or 0
            choice = choices.setdefault(index, {"index": index})
            _overlay(choice, part, without=("delta", "text", "logprobs"))
            if isinstance(part.get("text"), str):
                _extend(choice, "text", part["text"])
            if delta := part.get("delta"):
                message = choice.setdefault("message", {"role": "assistant", "content": None})
                for key, value in delta.items():
                    if key != "role" and isinstance(value, str):
                        _extend(message, key, value)
                for piece in delta.get("tool_calls") or []:
                    _add_tool_call(calls.setdefault(index, {}), piece)
    for index, by_position in calls.items():
        choices[index]["message"]["tool_calls"] = list(by_position.values())
    if response.get("object") == "chat.completion.chunk":
        response["object"] = "chat.completion"
    return response | {"choices": _joined(list(choices.values()))}


def _add_tool_call(calls: dict[Any, Json], piece: Json) -> None:
    call = calls.setdefault(piece.get("index", piece.get("id")), {})
    call.update({key: value for key, value in piece.items() if value and key not in ("index", "function")})
    function, more = call.setdefault("function", {}), piece.get("function") or {}
    if more.get("name"):
        function["name"] = more["name"]
    _extend(function, "arguments", more.get("arguments") or "")


def _join_gemini(events: list[Json]) -> Json:
    response: Json = {}
    candidates: dict[int, Json] = {}
    for event in events:
        _overlay(response, event, without=("candidates",))
        for piece in event.get("candidates") or []:
            candidate = candidates.setdefault(piece.get("index", 0), {"content": {"role": "model", "parts": []}})
            _overlay(candidate, piece, without=("content",))
            parts = candidate["content"]["parts"]
            for part in (piece.get("content") or {}).get("parts") or []:
                if "text" in part and parts and "text" in parts[-1] and parts[-1].get("thought") == part.get("thought"):
                    _extend(parts[-1], "text", part["text"])
                    _overlay(parts[-1], part, without=("text",))
                else:
                    parts.append(dict(part))
    return response | {"candidates": _joined(list(candidates.values()))}


def _join_converse(events: list[Json]) -> Json:
    response: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        _overlay(response, event.get("messageStop") or event.get("metadata"), without=("p",))
        if start := event.get("contentBlockStart"):
            blocks[start.get("contentBlockIndex", 0)] = _joined(start["start"])
        elif piece := event.get("contentBlockDelta"):
            block, delta = blocks.setdefault(piece.get("contentBlockIndex", 0), {}), piece["delta"]
            if "text" in delta:
                _extend(block, "text", delta["text"])
            elif "toolUse" in delta:
                _extend(block.setdefault("toolUse", {}), "input", delta["toolUse"].get("input", ""))
            for key, text in delta.get("reasoningContent", {}).items():
                _extend(block.setdefault("reasoningContent", {}).setdefault("reasoningText", {}), key, text)
    for block in blocks.values():
        if "toolUse" in block:
            block["toolUse"]["input"] = _tool_input(block["toolUse"].get("input", []))
    return {"output": {"message": {"role": "assistant", "content": _joined(list(blocks.values()))}}} | response


def _join_text(events: list[Json]) -> Json:
    """llama.cpp's own endpoint, and Bedrock's plain-text models, whose only counts are its closing metrics."""
    response: Json = {}
    for event in events:
        for key, value in event.items():
            if key in _BEDROCK_TEXT_KEYS or key == "content":
                _extend(response, key, value or "")
            elif key == "amazon-bedrock-invocationMetrics":
                response["usage"] = {name.replace("TokenCount", "Tokens"): count for name, count in value.items()}
            else:
                response[key] = value
    return {key: _joined(value) for key, value in response.items()}
