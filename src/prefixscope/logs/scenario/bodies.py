"""A scenario's request, in the shape of the Anthropic Messages or the OpenAI Chat API."""

from dataclasses import dataclass
from itertools import groupby

from prefixscope.dialects.wire import Json, dump


@dataclass(frozen=True)
class ToolCall:
    id: str
    tool: str
    input: Json
    result: str


@dataclass(frozen=True)
class Spoken:
    """A turn with its variables filled in. The newest turn has no reply or call yet."""

    user: str = ""
    reply: str = ""
    call: ToolCall | None = None


@dataclass(frozen=True)
class Request:
    model: str
    tools: dict[str, Json]
    """Each tool's `description` and `schema`."""
    sections: dict[str, str]
    turns: list[Spoken]


def anthropic_request(request: Request, markers: list[str], lifetime: str) -> Json:
    control = {"type": "ephemeral"} | ({"ttl": lifetime} if lifetime != "5m" else {})

    def mark(blocks: list[Json], marker: str) -> None:
        if blocks and marker in markers:
            blocks[-1]["cache_control"] = control

    tools = [
        {"name": name, "description": tool["description"], "input_schema": tool["schema"]}
        for name, tool in request.tools.items()
    ]
    mark(tools, "tools")

    system: list[Json] = []
    pending: list[str] = []
    for number, (name, text) in enumerate(request.sections.items(), 1):
        if text:
            pending.append(text)
        # A marker sits on a block, so a marked section ends one.
        if pending and (f"after={name}" in markers or number == len(request.sections)):
            system.append({"type": "text", "text": "\n\n".join(pending)})
            pending = []
        mark(system, f"after={name}")
    mark(system, "system")

    blocks = [block for turn in request.turns for block in _anthropic_blocks(turn)]
    mark([block for _, block in blocks], "newest")
    messages = [
        {"role": role, "content": [block for _, block in run]} for role, run in groupby(blocks, lambda pair: pair[0])
    ]
    return _present(model=request.model, max_tokens=4096, tools=tools, system=system, messages=messages)


def _anthropic_blocks(turn: Spoken) -> list[tuple[str, Json]]:
    texts = (("user", turn.user), ("assistant", turn.reply))
    blocks: list[tuple[str, Json]] = [(role, {"type": "text", "text": text}) for role, text in texts if text]
    if call := turn.call:
        blocks.append(
            ("assistant", {"type": "tool_use", "id": f"toolu_{call.id}", "name": call.tool, "input": call.input})
        )
        blocks.append(("user", {"type": "tool_result", "tool_use_id": f"toolu_{call.id}", "content": call.result}))
    return blocks


def openai_request(request: Request) -> Json:
    tools = [
        {
            "type": "function",
            "function": {"name": name, "description": tool["description"], "parameters": tool["schema"]},
        }
        for name, tool in request.tools.items()
    ]
    system = "\n\n".join(text for text in request.sections.values() if text)
    messages: list[Json] = [{"role": "system", "content": system}] if system else []
    for turn in request.turns:
        if turn.user:
            messages.append({"role": "user", "content": turn.user})
        if call := turn.call:
            function = {"name": call.tool, "arguments": dump(call.input).decode()}
            calls = [{"id": f"call_{call.id}", "type": "function", "function": function}]
            messages.append({"role": "assistant", "content": turn.reply or None, "tool_calls": calls})
            messages.append({"role": "tool", "tool_call_id": f"call_{call.id}", "content": call.result})
        elif turn.reply:
            messages.append({"role": "assistant", "content": turn.reply})
    return _present(model=request.model, tools=tools, messages=messages)


def _present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
