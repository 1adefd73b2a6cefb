"""DeepSeek Harness sessions: an event log from which each request is rebuilt, as OpenAI Chat."""

from pathlib import Path
from typing import Any

from msgspec import Raw

from prefixscope.dialects.usage import usage_of
from prefixscope.dialects.wire import Body, Json, count, dig, dump, join_items, parse, to_body
from prefixscope.logs.exchange import Exchange, Loss, Skipped
from prefixscope.logs.format import Format, Item, as_name, value_of
from prefixscope.logs.messages import chat_messages, chat_tools
from prefixscope.logs.times import to_epoch

# The part before the slash, for every type of event that is known to leave the request as it is rebuilt here.
_KNOWN_AREAS = frozenset(
    (
        *("agent", "agent-preset", "approval", "assistant", "command", "compaction", "feedback", "goal", "hook", "llm"),
        *("model", "permission", "plan", "request", "sandbox", "schedule", "session", "session-log-deepseek", "step"),
        *("subagent", "team", "todo", "tool", "tool-workflow", "turn", "user", "web"),
    )
)
_MESSAGE_EVENTS = ("user/message", "assistant/message", "tool/result")
_INHERITED = "a call of the parent session, copied into this fork"
_UNSURE = "The session has events of an unknown kind, or lacks some, so the rebuilt prompts may differ from those sent."


class DeepSeekHarness(Format):
    name = "DeepSeek Harness session"

    def __init__(self, path: Path | None) -> None:
        super().__init__(path)
        self._start_session({})

    @staticmethod
    def recognises(fields: Body) -> bool:
        kind = value_of(fields, "type")
        if kind == "session":
            return "delegationDepth" in fields or "createdAt" in fields
        return "data" in fields and kind in (*_MESSAGE_EVENTS, "request/header", "turn/start")

    def _start_session(self, opening: Json) -> None:
        self._session = as_name(opening.get("id"))
        self._inherited = count(opening.get("seedLength")) or 0
        self._next_seq = 0
        self._header: Body = {}
        self._system: list[bytes] = []
        self._lost: frozenset[Loss] = frozenset()
        self._history: list[tuple[Any, list[bytes]]] = []
        """Each entry's sequence number and its encoded messages."""
        self._ready: float | None = None
        self._compacted = False
        self._note: str | None = None

    def read(self, text: Raw, origin: str) -> list[Item]:
        event: Json = parse(text)
        kind, data = event["type"], event.get("data") or {}
        if kind == "session":
            self._start_session(event)
            return []
        seq = event.get("seq", self._next_seq)
        if kind.endswith("-chunks"):
            self._next_seq = seq + len(data.get("texts") or data.get("args") or ())
            return []
        self._next_seq = seq + 1
        calls: list[Item] = []
        if kind == "assistant/message" or (kind == "compaction/summary" and data.get("usage")):
            calls = [
                self._call(event, origin) if seq >= self._inherited else Skipped(origin, _INHERITED, harmless=True)
            ]
        if kind == "request/header":
            self._set_header(data["header"])
        elif kind in _MESSAGE_EVENTS:
            self._add_message(data if kind == "user/message" else data["message"], seq, event.get("surfaceOp"))
        elif "surfaceOp" in event or not (kind.partition("/")[0] in _KNOWN_AREAS or event.get("ignorable")):
            self._note = _UNSURE
        if kind in ("step/start", "request/header", "llm/retry-started", "compaction/start", *_MESSAGE_EVENTS):
            self._ready = to_epoch(event.get("time"))
        return calls

    def _set_header(self, header: Json) -> None:
        system, tools = header.get("system"), header.get("tools") or []
        fields = {"model": dig(header, "config", "model"), "reasoning_effort": dig(header, "config", "reasoningEffort")}
        # The harness's own test recordings have placeholders for these two.
        missing = ((Loss.TOOLS, not isinstance(tools, list)), (Loss.TEXT, system == "{{system}}"))
        self._lost = frozenset(loss for loss, is_missing in missing if is_missing)
        fields["tools"] = None if Loss.TOOLS in self._lost else chat_tools(tools)
        self._header = to_body({key: value for key, value in fields.items() if value})
        self._system = [dump({"role": "system", "content": system})] if system else []

    def _add_message(self, message: Json, seq: Any, operation: Any) -> None:
        entry = (seq, [dump(converted) for converted in chat_messages(message)] if message["content"] else [])
        if not isinstance(operation, dict):
            self._history.append(entry)
            return
        self._compacted = True
        numbers = [number for number, _ in self._history]
        if operation.get("start") in numbers and operation.get("end") in numbers:
            self._history[numbers.index(operation["start"]) : numbers.index(operation["end"]) + 1] = [entry]
        else:
            self._history.append(entry)
            self._note = _UNSURE

    def _call(self, event: Json, origin: str) -> Item:
        data = event["data"]
        counts = data.get("usage") or {}
        read, write = counts.get("cacheReadTokens"), counts.get("cacheWriteTokens")
        exchange = Exchange(
            origin=origin,
            time=self._ready or to_epoch(event.get("time")),
            session=self._session,
            model=as_name(data.get("model") or dig(data, "message", "source", "model")),
            usage=usage_of(counts.get("inputTokens"), read, write, None, counts.get("outputTokens"), inclusive=False),
            note=self._note,
        )
        if self._session and exchange.time:
            exchange.call_id = f"{self._session} {self._next_seq} {exchange.time}"
        if event["type"] == "compaction/summary":
            # The summary call is billed, but its instruction is not in the log.
            exchange.session = f"{self._session}/compaction"
        elif self._header:
            messages = [*self._system, *(message for _, messages in self._history for message in messages)]
            exchange.body, exchange.lost = self._header | {"messages": join_items(messages)}, self._lost
            exchange.compacted, self._compacted = self._compacted, False
        return exchange if exchange.body or exchange.usage else Skipped(origin, "the reply has no token counts")
