"""Synthetic logs of other shapes than the usual agent's. `size` scales the number of requests."""

import base64
import json
import random
import struct
from collections.abc import Callable, Iterator

from tests.builders import DIALECTS, MARK, START, prose, tool

Records = Iterator[dict]
_HANZI = "的一是不了在人有我他这个们中来上大为和国地到以说时要就出会可也你对生能而子那得于着下自之年过发后作里用道行"


def _sessions(
    count: int, turns: int, text: Callable[[int, object], str] = prose, tools: int = 20, words: int = 150
) -> Records:
    """Twenty at a time; every other one has a clock."""
    catalogue = [tool(f"tool_{number}") for number in range(tools)]
    policy = text(3_000, "policy")
    for first in range(0, count, 20):
        histories = {session: [] for session in range(first, min(count, first + 20))}
        for turn in range(turns):
            for session, history in histories.items():
                time = START + (first // 20 * turns + turn) * 20 + session - first
                clock = f"Current time: {time // 3600 % 24}:{time // 60 % 60:02}:{time % 60:02}\n" * (session % 2 == 0)
                question = {"type": "text", "text": text(words, f"{session} {turn}")}
                system = [{"type": "text", "text": f"You are a support agent.\n{clock}# Policy\n{policy}"} | MARK]
                messages = [*history, {"role": "user", "content": [question | MARK]}]
                body = {"model": "claude-sonnet-4-6", "tools": catalogue, "system": system, "messages": messages}
                yield {"timestamp": time, "session": f"s{session}", "request": body}
                answer = {"type": "text", "text": text(words // 3, f"{turn} {session}")}
                history += [{"role": "user", "content": [question]}, {"role": "assistant", "content": [answer]}]


def _chinese(words: int, seed: object) -> str:
    rng = random.Random(seed)
    return "。".join("".join(rng.choices(_HANZI, k=15)) for _ in range(words // 15 + 1))


def _in_dialect(name: str) -> Callable[[int], Records]:
    return lambda size: (r | {"request": DIALECTS[name](r["request"])} for r in _sessions(4 * size, 50))


def _without_spaces(size: int) -> Records:
    line = "".join(random.Random(0).choices("abcdefghij0123456789", k=1_000_000))
    for number in range(3 * size):
        text = f"{line[:600_000]}{number}{line[600_000:]}"
        yield {"session": "a", "request": {"model": "gpt-5", "messages": [{"role": "user", "content": text}]}}


def _images(size: int) -> Records:
    for record in _sessions(2 * size, 15):
        for number, message in enumerate(record["request"]["messages"][::2]):
            data = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 800, 600)
            data += random.Random(f"{record['session']} {number}").randbytes(60_000)
            source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(data).decode()}
            message["content"] = [{"type": "image", "source": source}, message["content"][-1]]
        yield record


def _sliding(size: int) -> Records:
    for record in _sessions(4 * size, 50):
        del record["request"]["messages"][:-21]
        yield record


def _usage_only(size: int) -> Records:
    for number in range(2_000 * size):
        turn = number % 400
        usage = {"input_tokens": 3, "cache_read_input_tokens": 300 * turn, "cache_creation_input_tokens": 300}
        yield {
            "timestamp": START + number * 9,
            "session": "a",
            "response": {"model": "claude-opus-4-6", "usage": usage},
        }


SHAPES: dict[str, Callable[[int], Records]] = {
    **{f"dialect {name}": _in_dialect(name) for name in DIALECTS},
    "one long session": lambda size: _sessions(1, 200 * size, words=12),
    "one-turn sessions": lambda size: _sessions(5_000 * size, 1, tools=1),
    "200 tools": lambda size: _sessions(2 * size, 40, tools=200),
    "a 1 MB line": _without_spaces,
    "Chinese": lambda size: _sessions(4 * size, 50, _chinese),
    "images": _images,
    "no session ids": lambda size: (record | {"session": None} for record in _sessions(4 * size, 50)),
    "sliding window": _sliding,
    "usage only": _usage_only,
}


def huge_prompts() -> Records:
    """Requests of 200,000 tokens each, with a clock early on."""
    for record in _sessions(1, 1_030):
        if len(record["request"]["messages"]) > 2_048:
            yield record


def as_har(lines: Iterator[str]) -> Iterator[str]:
    yield '{"log": {"version": "1.2", "creator": {"name": "benchmark"}, "entries": [\n'
    for number, record in enumerate(map(json.loads, lines)):
        request = {"method": "POST", "url": "https://api.anthropic.com/v1/messages", "headers": []}
        entry = {
            "startedDateTime": record["timestamp"],
            "request": request | {"postData": {"text": json.dumps(record["request"])}},
            "response": {"status": 200, "headers": [], "content": {"text": json.dumps(record["response"])}},
        }
        yield "," * bool(number) + json.dumps(entry) + "\n"
    yield "]}}\n"
