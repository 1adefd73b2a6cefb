"""The folder of request and response files that Claude Code writes under OTEL_LOG_RAW_API_BODIES."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Raw

from prefixscope.dialects.wire import Body, Json, parse
from prefixscope.logs.calls import has_usage, is_damaged, request_body, response_body, settle
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.format import FAULTS, Format, Item, UnusableError, as_name, attempt, skip_for, value_of
from prefixscope.logs.formats.claude_code_requests import take_betas
from prefixscope.logs.limits import MAX_RECORD_BYTES, TOO_LARGE
from prefixscope.logs.times import milliseconds_between, to_epoch

INDEX = "index.jsonl"
UNANSWERED = "a request with no response: it failed, or was sent again"
SUFFIXES = REQUEST, RESPONSE = ".request.json", ".response.json"
_LONGEST_CALL = 3600
_GUESSED = (
    f"The folder has no {INDEX}, so requests were paired with responses by model and file time, which is a guess."
)


def file_beside(log: Path | None, reference: Any) -> Path | None:
    """Only the base name counts: a log must not be able to have any other file opened."""
    name = re.split(r"[/\\:]", reference)[-1] if isinstance(reference, str) else ""
    return log.parent / name if log and name.endswith(SUFFIXES) else None


def load(path: Path | None) -> bytes | None:
    try:
        if path is None or not path.is_file():
            return None
        if path.stat().st_size > MAX_RECORD_BYTES:
            raise UnusableError(TOO_LARGE)
        return path.read_bytes()
    except OSError:
        return None


def pair_bodies(exchange: Exchange, request: str | bytes | None, response: str | bytes | None) -> Item:
    exchange.body, exchange.response = request_body(request), response_body(response)
    if exchange.body is None and not (exchange.usage or has_usage(exchange.response)):
        return Skipped(exchange.origin, "the request and response bodies are missing or cut short")
    exchange.damaged = exchange.body is None and is_damaged(request)
    take_betas(exchange)
    return settle(exchange)


class RawBodyIndex(Format):
    name = "Claude Code raw-body log"

    def __init__(self, path: Path | None) -> None:
        super().__init__(path)
        self._answered: set[Path | None] = set()

    @staticmethod
    def recognises(fields: Body) -> bool:
        return "request_file" in fields or "response_file" in fields

    def read(self, text: Raw, origin: str) -> list[Item]:
        line: Json = parse(text)
        request = file_beside(self.path, line.get("request_file"))
        self._answered.add(request)
        exchange = Exchange(
            origin=origin,
            time=to_epoch(line.get("timestamp")),
            session=as_name(line.get("session_id")),
            model=as_name(line.get("model")),
        )
        if line.get("message_id"):
            exchange.call_id = f"{line['message_id']} {line.get('request_id')}"
        # The index is stamped at the response. The request file's time is the start, unless the folder was copied.
        start, end = _modified(request), exchange.time
        if start and end and 0 <= end - start <= _LONGEST_CALL:
            exchange.time, exchange.duration_ms = start, milliseconds_between(start, end)
        return [pair_bodies(exchange, load(request), load(file_beside(self.path, line.get("response_file"))))]

    def finish(self) -> Iterable[Item]:
        requests = sorted(self.path.parent.glob(f"*{REQUEST}")) if self.path else []
        return [Skipped(str(path), UNANSWERED, harmless=True) for path in requests if path not in self._answered]


def read_unindexed(files: Iterable[Path]) -> Iterator[Item]:
    """Each response goes with the latest request before it that asked for the same model."""
    waiting: list[tuple[Path, str]] = []

    def pair(response: Path, origin: str) -> list[Item]:
        reply = load(response)
        model = as_name((response_body(reply) or {}).get("model")) or ""
        # A request may name an alias, which the response spells out with its date.
        index = next((i for i in reversed(range(len(waiting))) if model.startswith(waiting[i][1])), None)
        request = None if index is None else waiting.pop(index)[0]
        exchange = Exchange(origin=str(request or response), time=_modified(request or response), note=_GUESSED)
        return [pair_bodies(exchange, load(request), reply)]

    for path in sorted(files, key=lambda path: (_modified(path) or 0, path.name.endswith(RESPONSE), path.name)):
        if path.name.endswith(RESPONSE):
            yield from attempt(pair, path, str(path))
            continue
        try:
            waiting.append((path, as_name(value_of(request_body(load(path)) or {}, "model")) or ""))
        except FAULTS as fault:
            yield skip_for(fault, str(path))
    yield from (Skipped(str(path), UNANSWERED, harmless=True) for path, _ in waiting)


def _modified(path: Path | None) -> float | None:
    try:
        return path.stat().st_mtime if path else None
    except OSError:
        return None
