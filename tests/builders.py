"""Small synthetic logs for tests."""

import copy
import json
import random

import prefixscope

CLAUDE = "claude-sonnet-4-5"
START = 1_790_000_000
MARK = {"cache_control": {"type": "ephemeral"}}
_WORDS = "order parcel refund courier label stock voucher policy confirm check explain never always each the a".split()  # noqa: SIM905


def prose(words, seed=0):
    """About that many tokens, in lines of twelve words."""
    rng = random.Random(seed)
    lines = (" ".join(rng.choices(_WORDS, k=min(12, words - at))) for at in range(0, words, 12))
    return ".\n".join(line.capitalize() for line in lines) + "."


def tool(name, description=None):
    schema = {"type": "object", "properties": {"id": {"type": "string"}, "note": {"type": "string"}}}
    return {"name": name, "description": description or prose(120, name), "input_schema": schema}


def system_text(line=None, persona="patient"):
    second = f"{line}\n" if line else ""
    return f"# Persona\nYou are a {persona} support agent.\n{second}\n# Policy\n{prose(1500, 'policy')}"


def clock(turn):
    return f"Current time: 2026-09-21 14:{10 + turn:02}:07"


def history(turns, session="a"):
    """The messages of a conversation's request number `turns`, counting from 0."""
    messages = [{"role": "user", "content": [{"type": "text", "text": prose(90, session)}]}]
    for turn in range(turns):
        call = {"type": "tool_use", "id": f"c_{session}{turn}", "name": "find", "input": {"id": str(turn), "note": "n"}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": prose(250, f"{session}{turn}")}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return messages


def body(turn, session="a", line=None, **fields):
    """An Anthropic request with markers on the system text and the newest message."""
    request = {
        "model": CLAUDE,
        "max_tokens": 100,
        "tools": [tool("find"), tool("refund"), tool("delegate")],
        "system": [{"type": "text", "text": system_text(line)} | MARK],
        "messages": history(turn, session),
    } | copy.deepcopy(fields)
    request["messages"][-1]["content"][-1] |= MARK
    return request


def records(bodies, gap=20, session="a", **fields):
    return [
        {"timestamp": START + gap * at, "session": session, "request": request} | fields
        for at, request in enumerate(bodies)
    ]


def conversation(turns=5, **fields):
    return records([body(turn, **fields) for turn in range(turns)])


def clocked(turns=5):
    return records([body(turn, line=clock(turn)) for turn in range(turns)])


def troubled(seed):
    """Two sessions with a clock, shuffled and changing tools, a travelling note, trims and odd key orders."""
    rng = random.Random(seed)
    log = []
    for at in range(8):
        turn, session = at // 2, "ab"[at % 2]
        tools = [tool("find"), tool("refund"), tool("delegate", f"{prose(60)}\n- agent {rng.randrange(2)}")]
        tools += [tool("extra")] * (rng.random() < 0.3)
        rng.shuffle(tools)
        if rng.random() < 0.3:
            tools[0]["input_schema"] = dict(reversed(tools[0]["input_schema"].items()))
        messages = history(turn, session)
        if turn > 2 and rng.random() < 0.5:
            del messages[1:3]
        messages[-1]["content"].append({"type": "text", "text": f"<note>\n{prose(40, rng.randrange(2))}\n</note>"})
        request = body(turn, line=clock(at), tools=tools, messages=messages)
        if rng.random() < 0.2:
            request["tool_choice"] = {"type": "any"}
        log.append({"timestamp": START + at * rng.choice((50, 51)), "session": session, "request": request})
    return log


def without_markers(value):
    if isinstance(value, dict):
        return {key: without_markers(item) for key, item in value.items() if key != "cache_control"}
    return [without_markers(item) for item in value] if isinstance(value, list) else value


def as_chat(request, model="gpt-5"):
    """The same request in the OpenAI Chat dialect."""
    messages = [{"role": "system", "content": "".join(block["text"] for block in request["system"])}]
    for message in request["messages"]:
        for block in message["content"]:
            if block["type"] == "tool_use":
                function = {"name": block["name"], "arguments": json.dumps(block["input"])}
                call = {"id": block["id"], "type": "function", "function": function}
                messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            elif block["type"] == "tool_result":
                messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"]})
            else:
                messages.append({"role": message["role"], "content": block["text"]})
    functions = [
        {"name": t["name"], "description": t["description"], "parameters": t["input_schema"]} for t in request["tools"]
    ]
    return {"model": model, "tools": [{"type": "function", "function": f} for f in functions], "messages": messages}


def as_responses(request, model="gpt-5"):
    chat = as_chat(request, model)
    items = []
    for message in chat["messages"][1:]:
        if message["role"] == "tool":
            output = {"call_id": message["tool_call_id"], "output": message["content"]}
            items.append({"type": "function_call_output", **output})
        elif calls := message.get("tool_calls"):
            items.append({"type": "function_call", "call_id": calls[0]["id"], **calls[0]["function"]})
        else:
            items.append(message)
    tools = [{"type": "function", **entry["function"]} for entry in chat["tools"]]
    return {"model": model, "instructions": chat["messages"][0]["content"], "tools": tools, "input": items}


def as_gemini(request, model="gemini-2.5-flash"):
    def part(block):
        if block["type"] == "tool_use":
            return {"functionCall": {"name": block["name"], "args": block["input"]}}
        if block["type"] == "tool_result":
            return {"functionResponse": {"name": "find", "response": {"result": block["content"]}}}
        return {"text": block["text"]}

    return {
        "model": model,
        "systemInstruction": {"parts": [part(block) for block in request["system"]]},
        "tools": [{"functionDeclarations": [entry["function"] for entry in as_chat(request)["tools"]]}],
        "contents": [
            {"role": "model" if m["role"] == "assistant" else "user", "parts": [part(b) for b in m["content"]]}
            for m in request["messages"]
        ],
    }


def as_converse(request, model="us.anthropic.claude-sonnet-4-5-20250929-v1:0"):
    def parts(blocks):
        for block in blocks:
            if block["type"] == "tool_use":
                yield {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}
            elif block["type"] == "tool_result":
                yield {"toolResult": {"toolUseId": block["tool_use_id"], "content": [{"text": block["content"]}]}}
            else:
                yield {"text": block["text"]}
            if "cache_control" in block:
                yield {"cachePoint": {"type": "default"}}

    specs = [
        {"name": t["name"], "description": t["description"], "inputSchema": {"json": t["input_schema"]}}
        for t in request["tools"]
    ]
    return {
        "modelId": model,
        "system": list(parts(request["system"])),
        "toolConfig": {"tools": [{"toolSpec": spec} for spec in specs]},
        "messages": [{"role": m["role"], "content": list(parts(m["content"]))} for m in request["messages"]],
    }


DIALECTS = {
    "anthropic": lambda request: request,
    "chat": as_chat,
    "chat-5.6": lambda request: as_chat(request, "gpt-5.6-sol"),
    "deepseek": lambda request: as_chat(request, "deepseek-v4-flash"),
    "responses": as_responses,
    "responses-5.6": lambda request: as_responses(request, "gpt-5.6-sol"),
    "gemini": as_gemini,
    "converse": as_converse,
}


def in_dialect(log, name):
    return [record | {"request": DIALECTS[name](record["request"])} for record in log]


def write_log(path, log):
    path.write_text("".join(json.dumps(record) + "\n" for record in log), encoding="utf-8")
    return path


def analyze(folder, log, *arguments, **options):
    return prefixscope.analyze(write_log(folder / "log.jsonl", log), *arguments, **options)


def causes(analysis, index=-1):
    return [cause.value for cause in analysis.verdicts[index].causes]
