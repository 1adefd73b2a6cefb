"""Codex CLI rollouts. Requests are rebuilt from the history, without the tool definitions, which are not kept."""

from pathlib import Path
from typing import Any

from msgspec import Raw

from prefixscope.dialects.usage import usage_of
from prefixscope.dialects.wire import Body, Json, dig, dump, join_items, parse, to_body
from prefixscope.logs.exchange import Exchange, Loss
from prefixscope.logs.format import Format, Item, as_name, value_of
from prefixscope.logs.times import to_epoch
from prefixscope.prompts.usage import Usage

_LINE_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted", "token_usage_record")
_NOT_SENT = ("ghost_snapshot", "other")


class Codex(Format):
    name = "Codex rollout"

    def __init__(self, path: Path | None) -> None:
        super().__init__(path)
        self._session: str | None = None
        self._family: str | None = None
        """The session that a fork was copied from, else this one."""
        self._instructions: Body = {}
        self._settings: Json = {}
        self._history: list[bytes] = []
        self._reply_start: int | None = None
        """Where the reply that has no usage yet begins. The history before it was the request."""
        self._reply_follows = False
        """Older versions write a call's usage before its reply."""
        self._input_time: float | None = None
        self._total: Any = None
        self._last_usage: Usage | None = None
        self._has_usage_records = False
        self._compacted = False

    @staticmethod
    def recognises(fields: Body) -> bool:
        return "payload" in fields and value_of(fields, "type") in _LINE_TYPES

    def read(self, text: Raw, origin: str) -> list[Item]:
        line: Json = parse(text)
        payload = line["payload"]
        match line["type"]:
            case "session_meta":
                self._start_session(payload)
            case "turn_context":
                self._settings = {"model": payload.get("model"), "reasoning": {"effort": payload.get("effort")}}
                self._reply_follows = False
            case "response_item" if payload["type"] not in _NOT_SENT:
                self._add_item(payload, to_epoch(line.get("timestamp")))
            case "compacted":
                summary = {"type": "message", "role": "user", "content": payload.get("message") or ""}
                replacement = payload.get("replacement_history")
                self._history = [dump(item) for item in ([summary] if replacement is None else replacement)]
                self._reply_start, self._reply_follows, self._compacted = None, False, True
                self._input_time = to_epoch(line.get("timestamp"))
            case "token_usage_record":
                usage, is_first = _usage(payload["usage"]), not self._has_usage_records
                self._has_usage_records = True
                if not (is_first and usage == self._last_usage):
                    return self._call(usage, as_name(payload.get("response_id")), line, origin)
            case "event_msg" if payload.get("type") == "token_count" and not self._has_usage_records:
                # The event is repeated whenever rate limits change. Only a new total is a new call.
                total = dig(payload, "info", "total_token_usage")
                if total and total != self._total:
                    self._total = total
                    call_id = self._family and f"{self._family} {_usage(total)}"
                    return self._call(_usage(payload["info"]["last_token_usage"]), call_id, line, origin)
        return []

    def _start_session(self, meta: Json) -> None:
        session = as_name(meta.get("id"))
        if self._session and not self._history:
            return  # A fork repeats its parent's opening line after its own.
        if session != self._session:
            self._history, self._reply_start, self._total = [], None, None
        self._session, self._family = session, as_name(meta.get("forked_from_id")) or session
        instructions = dig(meta, "base_instructions", "text")
        self._instructions = to_body({"instructions": instructions} if instructions else {})

    def _add_item(self, item: Json, time: float | None) -> None:
        kind, role = item["type"], item.get("role")
        if role == "assistant" or kind == "reasoning" or kind.endswith("_call"):
            if self._reply_start is None and not self._reply_follows:
                self._reply_start = len(self._history)
        elif role == "user" or self._reply_start is None:
            # After a user's message, a reply without usage was one that they interrupted.
            self._reply_start, self._input_time = None, time
            self._reply_follows &= role != "user"
        self._history.append(dump(item))

    def _call(self, usage: Usage | None, call_id: str | None, line: Json, origin: str) -> list[Item]:
        if usage is None:
            return []
        sent, now = self._history[: self._reply_start], to_epoch(line.get("timestamp"))
        exchange = Exchange(
            origin=origin,
            time=self._input_time or now,
            session=self._session,
            model=as_name(self._settings.get("model")),
            usage=usage,
            compacted=self._compacted,
            call_id=call_id,
        )
        if sent:
            exchange.body = to_body(self._settings) | self._instructions | {"input": join_items(sent)}
            exchange.lost = frozenset({Loss.TOOLS} if self._instructions else {Loss.TOOLS, Loss.TEXT})
        self._reply_follows, self._reply_start = self._reply_start is None, None
        self._input_time, self._last_usage, self._compacted = now, usage, False
        return [exchange]


def _usage(counts: Json) -> Usage | None:
    read, write = counts.get("cached_input_tokens"), counts.get("cache_write_input_tokens")
    return usage_of(counts.get("input_tokens"), read, write, None, counts.get("output_tokens"), inclusive=True)
