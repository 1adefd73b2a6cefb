"""The tests' two-call logs in each format, grown to many calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

from tests.builders import prose
from tests.logs import builders

_TURNS = 50


@contextmanager
def _grown(calls: int) -> Iterator[None]:
    """Where a format logs whole requests, a conversation has 50 turns; a transcript is one long conversation."""
    system, reply = prose(3_000), builders.HISTORY[1]
    history = [message for turn in range(calls) for message in ({"role": "user", "content": prose(150, turn)}, reply)]

    def request(turn: int) -> dict:
        return {
            "model": builders.MODEL,
            "system": system,
            "messages": history[2 * (turn - turn % _TURNS) : 2 * turn + 1],
        }

    def stamp(turn: int, seconds: int = 0) -> str:
        return datetime.fromtimestamp(builders.START + 60 * turn + seconds, UTC).isoformat()

    values = {"SYSTEM": system, "HISTORY": history, "TURNS": range(calls), "READS": [0] + [1_500] * calls}
    with patch.multiple(builders, request=request, stamp=stamp, **values):
        yield


def _transcript() -> list[dict]:
    return [record for turn in builders.TURNS for record in builders.transcript_turn(turn)]


def _generations() -> list[dict]:
    return list(map(builders.generation, builders.TURNS))


def _lmcache() -> list[dict]:
    def text(turn: int) -> str:
        return builders.SYSTEM + "".join(str(message["content"]) for message in builders.request(turn)["messages"])

    return [
        builders.lmcache()[0] | {"input": text(turn), "timestamp": builders.START + turn} for turn in builders.TURNS
    ]


def _lines(records: Callable[[], list[dict]]) -> Callable[[Path], object]:
    return lambda path: path.write_bytes(builders.lines(*records()))


def _raw_bodies(folder: Path) -> None:
    folder.mkdir()
    index = []
    for turn in builders.TURNS:
        names = {f"{part}_file": f"{turn}.{part}.json" for part in ("request", "response")}
        for name, body in zip(names.values(), (builders.request(turn), builders.response(turn)), strict=True):
            (folder / name).write_bytes(builders.lines(body))
        index.append({"timestamp": builders.stamp(turn), "session_id": "s"} | names)
    (folder / "index.jsonl").write_bytes(builders.lines(*index))


FORMATS: dict[str, Callable[[Path], object]] = {
    "claude-trace": _lines(builders.claude_trace),
    "claude-tap": _lines(builders.claude_tap),
    "claude-tap bundle": _lines(builders.claude_tap_bundle),
    "claude-tap database": builders.tap_database,
    "Claude Code transcript": _lines(_transcript),
    "Claude Code log events": _lines(builders.claude_code_events),
    "Claude Code raw bodies": _raw_bodies,
    "Codex": _lines(builders.codex),
    "DeepSeek Harness": _lines(builders.harness),
    "LiteLLM": _lines(builders.litellm),
    "LiteLLM spend log": _lines(builders.spend_log),
    "OpenTelemetry GenAI": _lines(builders.genai),
    "OpenInference": _lines(builders.openinference),
    "Langfuse": _lines(_generations),
    "Langfuse CSV": lambda path: path.write_bytes(builders.table(_generations())),
    "VCR, JSON": _lines(builders.cassette),
    "VCR, YAML": lambda path: path.write_bytes(builders.yaml_cassette()),
    "LMCache": _lines(_lmcache),
}


def write(name: str, path: Path, calls: int) -> None:
    with _grown(calls):
        FORMATS[name](path)
