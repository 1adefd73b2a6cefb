"""Claude Code transcripts. All versions record usage; the newer ones also record whole requests."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Raw

from prefixscope.dialects.usage import read_usage
from prefixscope.dialects.wire import Body, Json, as_list, parse, without
from prefixscope.logs.exchange import FAILED, Exchange, Skipped
from prefixscope.logs.format import Format, Item, as_name, attempt, value_of
from prefixscope.logs.formats.claude_code_requests import RequestRecords, take_betas
from prefixscope.logs.times import to_epoch

_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation")
_LONGEST_WAIT = 15 * 60
"""A reply that comes more seconds than this after the line before it was not requested then."""


class _Line(NamedTuple):
    time: float | None
    agent: str | None


class _Reply(NamedTuple):
    exchange: Exchange
    request_id: Any


class ClaudeCode(Format):
    name = "Claude Code transcript"

    def __init__(self, path: Path | None) -> None:
        super().__init__(path)
        self._lines: dict[Any, _Line] = {}
        self._requests = RequestRecords()
        self._open: dict[str | None, _Reply] = {}
        """The newest reply of each session. It has a line for each content block, and the last one's usage counts."""
        self._seen: set[str] = set()
        self._compacted: set[str | None] = set()

    @staticmethod
    def recognises(fields: Body) -> bool:
        kind = value_of(fields, "type")
        if not isinstance(kind, str):
            return False
        return (
            "sessionId" in fields
            or "parentUuid" in fields
            or ("session_id" in fields and "uuid" in fields)  # `claude -p --output-format stream-json`
            or kind in _BOOKKEEPING
            or kind.startswith("api-request")
        )

    def read(self, text: Raw, origin: str) -> list[Item]:
        record: Json = parse(text)
        kind = record["type"]
        if kind.startswith("api-request"):
            self._requests.add(record, origin)
            return []
        if record.get("uuid") in self._lines:
            return []  # Resuming a session can write its lines a second time.
        parent = self._lines.get(record.get("parentUuid"), _Line(None, None))
        agent = as_name(record.get("agentId") or record.get("parent_tool_use_id"))
        if agent is None and record.get("isSidechain"):
            # Older versions give sub-agents no id, but each has a chain of lines of its own.
            agent = parent.agent or as_name(record.get("uuid"))
        line = _Line(to_epoch(record.get("timestamp")), agent)
        if record.get("uuid"):
            self._lines[record["uuid"]] = line
        session = "/".join(filter(None, (as_name(record.get("sessionId") or record.get("session_id")), agent))) or None
        if kind == "system" and record.get("subtype") in ("compact_boundary", "microcompact_boundary"):
            self._compacted.add(session)
        if kind != "assistant":
            return []
        asked = parent.time and line.time and 0 <= line.time - parent.time <= _LONGEST_WAIT
        return self._read_reply(
            record, Exchange(origin=origin, session=session, time=parent.time if asked else line.time)
        )

    def _read_reply(self, record: Json, exchange: Exchange) -> list[Item]:
        message, session = record["message"], exchange.session
        if message.get("model") == "<synthetic>":
            return [Skipped(exchange.origin, FAILED, harmless=True)] if record.get("isApiErrorMessage") else []
        message_id = as_name(message.get("id") or record.get("uuid")) or exchange.origin
        call_id = f"{message_id} {record.get('requestId')}"
        self._requests.add_reply_blocks(call_id, as_list(message.get("content")))
        finished: list[Item] = []
        if call_id not in self._seen:
            self._seen.add(call_id)
            finished = self._close(session)
            exchange.call_id, exchange.compacted = call_id, session in self._compacted
            self._compacted.discard(session)
            self._open[session] = _Reply(exchange, record.get("requestRef"))
        reply = self._open.get(session)
        if reply and reply.exchange.call_id == call_id and (message.get("usage") or not reply.exchange.response):
            reply.exchange.response = without(message, ("content",))
            reply.exchange.model = as_name(message.get("model"))
        return finished

    def flush(self) -> Iterator[Item]:
        for session in list(self._open):
            yield from self._close(session)

    def finish(self) -> Iterator[Item]:
        yield from self.flush()
        for origin in self._requests.unanswered():
            yield Skipped(origin, "the transcript has no reply to this request")

    def _close(self, session: str | None) -> list[Item]:
        reply = self._open.pop(session, None)
        return attempt(self._complete, reply, reply.exchange.origin) if reply else []

    def _complete(self, reply: _Reply, origin: str) -> list[Item]:
        exchange = reply.exchange
        if reply.request_id is not None:
            exchange.body, sent = self._requests.rebuild(reply.request_id)
            exchange.time = sent or exchange.time
            take_betas(exchange)
            if exchange.body is None:
                exchange.note = "Some requests in the transcript are incomplete, so only their usage is shown."
        if exchange.body is None and read_usage(exchange.response or {}) is None:
            return [Skipped(origin, "the reply has no token counts")]
        return [exchange]
