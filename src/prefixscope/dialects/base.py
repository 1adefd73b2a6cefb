"""What every dialect provides: a request's tools, system text and messages as parts."""

from abc import ABC, abstractmethod
from typing import Any

from msgspec import Struct

from prefixscope.dialects.media import Media
from prefixscope.dialects.wire import Body, Json, json_text, without
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import DEFAULT_LIFETIME

LIFETIMES = {"5m": 300, "30m": 1_800, "1h": 3_600, "12h": 43_200, "24h": 86_400}
SYSTEM_ROLES = ("system", "developer")


class Part(Struct):
    """One block as the model reads it, with the JSON that it came from."""

    kind: Kind | None
    """None for an element that is only a cache marker."""
    text: str
    wire: Any
    name: str = ""
    role: str = ""
    """For a tool that is not an ordinary one."""
    lifetime: int | None = None
    """Set where a cache marker follows this part."""
    media: tuple[Media, ...] = ()


class Message(Struct):
    role: str
    parts: list[Part]
    opens: bool = True


class Dialect(ABC):
    name: str
    tools_keys: tuple[str, ...] = ("tools",)
    system_keys: tuple[str, ...] = ()
    history_key: str = "messages"
    parameter_keys: tuple[str, ...] = ()
    """The fields that `parameters` reads."""

    @abstractmethod
    def tools(self, item: Any) -> list[Part]:
        """The parts of one element of the tools field, or of the whole field if it is not a list."""

    def system(self, value: Any) -> list[Part]:
        return self.content(value)

    @abstractmethod
    def content(self, value: Any) -> list[Part]: ...

    @abstractmethod
    def messages(self, item: Any) -> list[Message]:
        """The messages in one element of the history field, or in the whole field if it is not a list."""

    @abstractmethod
    def parameters(self, fields: Json) -> Json:
        """What bears on the cache or the price, under names that all dialects share. Defaults are None."""

    @abstractmethod
    def reply(self, response: Json) -> list[Message]: ...

    def hidden_state(self, body: Body) -> str | None:
        """The part of the prompt that the server holds, if any."""
        return None

    def text_wire(self, text: str, role: str) -> Any:
        return {"type": "text", "text": text}

    def with_marker(self, wire: Any, marker: Json) -> list[Any]:
        """`marker` is the field that marks a block."""
        return [wire | marker]

    def tools_wire(self, tools: list[Any], original: Any) -> Any:
        return tools

    def system_wire(self, parts: list[Any], original: Any) -> Any:
        """The system field, or None if the text must go into a message instead."""
        return (plain_text(parts) if not isinstance(original, list) else None) or parts

    def message_wire(self, role: str, parts: list[tuple[Kind, Any]], original: Json) -> list[Any]:
        """The elements of the history field for one message. `original` is where a part came from, or empty."""
        return [without(original, MARKER_KEYS) | {"role": role, "content": [wire for _, wire in parts]}]


def plain_text(parts: list[Any]) -> str | None:
    """The text of parts that a bare string can stand for."""
    return parts[0]["text"] if len(parts) == 1 and parts[0].keys() == {"type", "text"} else None


def unmarked(wire: Any) -> Any:
    if not isinstance(wire, dict):
        return wire
    inner = {key: [*map(unmarked, wire[key])] for key in ("content", "output") if isinstance(wire.get(key), list)}
    return without(wire, MARKER_KEYS) | inner


def tool_part(wire: Json, name: Any, description: Any, schema: Any, rest: Json) -> Part:
    """The order of a tool's own fields does not reach the model. The order inside its schema does."""
    extras = {key: rest[key] for key in sorted(rest) if rest[key] is not None}
    lines = [json_text(line) for line in (name, description, schema, extras) if line]
    return Part(Kind.TOOL, "\n".join(lines) + "\n", wire, json_text(name), lifetime=lifetime_of(wire))


def call_part(wire: Any, name: Any, call_id: Any, arguments: Any) -> Part:
    return Part(Kind.CALL, f"{name} {call_id or ''}".rstrip() + f"\n{json_text(arguments)}", wire, str(name))


def result_part(wire: Any, label: Any, content: list[Part]) -> Part:
    result = Part(Kind.RESULT, "", wire)
    texts = [str(label)] if label else []
    for part in content:
        texts += [part.text] if part.text else []
        result.media += part.media
        result.lifetime = result.lifetime if part.lifetime is None else part.lifetime
    result.text = "\n".join(texts)
    return result


def media_part(wire: Any, media: Media, kind: Kind = Kind.MEDIA) -> Part:
    return Part(kind, "", wire, media=(media,))


def other_part(wire: Json, kind: Kind = Kind.TEXT) -> Part:
    """A block of a type that has no rendering of its own."""
    return Part(kind, json_text(without(wire, MARKER_KEYS)), wire)


MARKER_KEYS = ("cache_control", "prompt_cache_breakpoint")


def lifetime_of(wire: Any) -> int | None:
    if isinstance(wire, dict):
        for key in MARKER_KEYS:
            if key in wire and isinstance(marker := wire[key], dict):
                return LIFETIMES.get(marker.get("ttl") or "", DEFAULT_LIFETIME)
    return None


def marked(part: Part) -> Part:
    if (lifetime := lifetime_of(part.wire)) is not None:
        part.lifetime = lifetime
    return part
