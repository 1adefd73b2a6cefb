"""Write edited prompts back as request bodies in their own dialect, keeping all that the edits did not touch."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from prefixscope.dialects.base import LIFETIMES, SYSTEM_ROLES, Dialect, Message, unmarked
from prefixscope.dialects.detect import PLAIN, detect_dialect
from prefixscope.dialects.wire import (
    Body,
    Json,
    digest_of,
    dump,
    elements,
    has,
    join_fields,
    join_items,
    parse,
    to_body,
    without,
)
from prefixscope.errors import InputError
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.prompts.blocks import Block, Kind
from prefixscope.prompts.prompt import BILLING, TOOLS, Entries, Marks, Opening, Prompt
from prefixscope.prompts.request import Request
from prefixscope.traffic.log import Log
from prefixscope.whatif.sessions import chosen_parameters
from prefixscope.whatif.simulation import Simulation

_STALE = ("usage", "usageMetadata", "usage_metadata", "timings", "diagnostics", "prompt_cache_diagnostics")
_NOT_PARAMETERS = ("cache_control", "toolConfig")


class _Item(Struct, eq=False):
    """An element of a history field, as it was logged."""

    raw: Raw
    blocks: tuple[Block, ...]
    marks: Marks
    is_system: bool


class _Source(Struct):
    exchange: Exchange
    dialect: Dialect
    fields: Body
    items: list[_Item]


def edited_exchanges(log: Log, simulation: Simulation, records: Iterable[Exchange | Skipped]) -> Iterator[Exchange]:
    """The log's calls under a plan, in order of time and without usage. `records` is the same log, read again.

    Calls whose prompt was not logged are left out.
    """
    if simulation.displaces_tools:
        raise InputError("this plan moves the tools, which no request body can express")
    writer = _Writer(log, simulation)
    writer.read(records)
    if not writer.sources:
        raise InputError("this log has usage but no prompts, so there are no requests to write")
    return (
        writer.exchange(request, prompt)
        for request, prompt in zip(log.requests, simulation.prompts, strict=True)
        if request.record in writer.sources
    )


def native_line(exchange: Exchange) -> bytes:
    envelope = {
        "timestamp": exchange.time,
        "session": exchange.session,
        "service": exchange.service,
        "url": exchange.url,
        "ttft_ms": exchange.ttft_ms,
        "duration_ms": exchange.duration_ms,
        "headers": {"anthropic-beta": exchange.betas} if exchange.betas else None,
    }
    tail = {"response": exchange.response} if exchange.response else {}
    head = {key: value for key, value in envelope.items() if value is not None}
    line = join_fields(to_body(head) | {"request": Raw(join_fields(exchange.body or {}))} | to_body(tail))
    return line.translate(None, b"\r\n") + b"\n"  # a pretty-printed slice has line breaks, but never inside a string


class _Writer:
    def __init__(self, log: Log, simulation: Simulation) -> None:
        self.sources: dict[int, _Source] = {}
        self._log = log
        self._bench = simulation.bench
        self._slices: dict[bytes, Raw] = {}
        self._items: dict[tuple[Dialect, int], _Item] = {}
        self._wires: dict[tuple[Dialect, int], tuple[Any, Json]] = {}
        """For each block's content, its JSON without markers and the message that held it."""
        self._with_parameters: dict[tuple[tuple[str, str], ...], _Source] = {}

    def read(self, records: Iterable[Exchange | Skipped]) -> None:
        requests = {request.record: request for request in self._log.requests if request.logged}
        for record, exchange in enumerate(record for record in records if isinstance(record, Exchange)):
            body = exchange.body
            if record not in requests or not body or not (dialect := detect_dialect(body, exchange.url or "")):
                continue
            setup = requests[record].prompt.setup
            fields = {key: self._keep(raw) if key != dialect.history_key else Raw(b"[]") for key, raw in body.items()}
            for key in dialect.tools_keys:
                for raw in elements(body.get(key)):
                    self._item(dialect, exchange, raw, setup.model, tool=True)
            items = [self._item(dialect, exchange, raw, setup.model) for raw in elements(body.get(dialect.history_key))]
            if len(items) == 1 and bytes(items[0].raw) == bytes(body[dialect.history_key]):
                fields[dialect.history_key] = items[0].raw
            self._learn(dialect, exchange, dialect.reply(exchange.response or {}), {}, setup.model)
            response = without(exchange.response or {}, _STALE)
            bare = replace(exchange, body=None, response=response or None, usage=None)
            source = self.sources[record] = _Source(bare, dialect, fields, items)
            self._with_parameters.setdefault(chosen_parameters(setup), source)

    def _keep(self, raw: Raw) -> Raw:
        data = bytes(raw)
        return self._slices.setdefault(data, Raw(data))

    def _item(self, dialect: Dialect, exchange: Exchange, raw: Raw, model: str, tool: bool = False) -> _Item:
        if (item := self._items.get(key := (dialect, digest_of(raw)))) is None:
            reader = self._log.drafter.reader(dialect, exchange.lost)
            wire = reader.parse(raw)
            messages = [Message(TOOLS, dialect.tools(wire), opens=False)] if tool else dialect.messages(wire)
            is_system = bool(messages) and messages[0].role in SYSTEM_ROLES
            self._learn(dialect, exchange, messages, wire if isinstance(wire, dict) and not tool else {}, model)
            run = reader.run(messages, model)
            item = self._items[key] = _Item(raw.copy(), run.blocks, run.marks, is_system)
        return item

    def _learn(self, dialect: Dialect, exchange: Exchange, messages: list[Message], holder: Json, model: str) -> None:
        reader = self._log.drafter.reader(dialect, exchange.lost)
        for message in messages:
            for part in message.parts:
                if part.kind is not None:
                    block = reader.block(part, part.kind, message.role, False, model)
                    wire = dialect.text_wire(part.wire, message.role) if isinstance(part.wire, str) else part.wire
                    own = holder or (wire if isinstance(wire, dict) and part.kind is not Kind.TEXT else {})
                    if holder or (dialect, block.content) not in self._wires:
                        self._wires[dialect, block.content] = (unmarked(wire), own)

    def exchange(self, request: Request, prompt: Prompt) -> Exchange:
        source, sent = self.sources[request.record], request.prompt
        dialect, body = source.dialect, dict(source.fields)
        if dialect is PLAIN:
            body[dialect.history_key] = Raw(dump("".join(block.text for block in prompt.blocks)))
        else:
            self._write_prompt(body, source, request, prompt)
        if prompt.setup != sent.setup:
            self._write_setup(body, dialect, sent, prompt)
        if "model" not in body and source.exchange.model and not source.exchange.url:
            body = {"model": Raw(dump(prompt.setup.model)), **body}
        response = source.exchange.response
        if response and prompt.setup.model != sent.setup.model:
            response = without(response, ("model", "modelVersion")) or None
        return replace(source.exchange, body=body, url=prompt.setup.url or None, response=response)

    def _write_prompt(self, body: Body, source: _Source, request: Request, prompt: Prompt) -> None:
        dialect, sent = source.dialect, request.prompt
        implicit = self._bench.routes[prompt.setup].rules.implicit_markers
        chained = has(body, "previous_response_id")
        leading = list(takewhile(lambda item: item.is_system and not chained, source.items))
        start = [item.raw for item in leading]
        (old_tools, old_text), (tools, text) = _halves(sent.opening), _halves(prompt.opening)
        if tools != old_tools:
            key = next((key for key in dialect.tools_keys if key in body), dialect.tools_keys[0])
            wires = [wire for _, wire in self._parts(dialect, tools, implicit)]
            body[key] = Raw(dump(dialect.tools_wire(wires, parse(body[key]) if key in body else None)))
        new_text = [(block.key, life) for block, life in text] != [(block.key, life) for block, life in old_text]
        new_history = prompt.history != sent.history or prompt.marks != sent.marks
        if chained and (new_history or (new_text and len(list(_messages(old_text))) > ("instructions" in body))):
            new_text = new_history = True  # the server holds the old version, so the whole prompt is sent
        if new_text:
            start = self._write_system(body, dialect, text, leading, implicit)

        rest = [item.raw for item in source.items[len(leading) :]]
        if new_history:
            lifetimes = dict(prompt.marks)
            if "cache_control" in body:  # the request's automatic marker stands for the one on its last block
                del body["cache_control"]
                if (lifetime := lifetimes.pop(len(prompt.history), None)) is not None:
                    body |= {key: Raw(dump(value)) for key, value in _marker(lifetime, False).items()}
            blocks = [(node.block, lifetimes.get(depth)) for depth, node in enumerate(prompt.history, 1)]
            if dialect.hidden_state(body) and blocks[0][0].stands_in:
                del blocks[0]
            elif body.pop("previous_response_id", None) and any(b.stands_in for b, _ in blocks):
                raise InputError(f"{request.origin}: the log lacks earlier turns that this edit would have to send")
            rest = list(self._history(dialect, blocks, source.items[len(leading) :], implicit))
        listed = bytes(body.get(dialect.history_key, b"[]")) == b"[]"
        if [*start, *rest] != [item.raw for item in source.items] or (listed and source.items):
            raws = [raw if bytes(raw)[:1] == b"{" else self._from_string(dialect, raw) for raw in (*start, *rest)]
            body[dialect.history_key] = join_items(raws)

    @staticmethod
    def _from_string(dialect: Dialect, raw: Raw) -> Raw:
        return Raw(dump(dialect.message_wire("user", [(Kind.TEXT, dialect.text_wire(parse(raw), "user"))], {})[0]))

    def _write_system(
        self, body: Body, dialect: Dialect, text: Entries, leading: list[_Item], implicit: bool
    ) -> list[Raw]:
        """Set the system field, and return the messages that hold the rest of the system text."""
        key = next((key for key in dialect.system_keys if key in body), None)
        key = key or (None if leading or "previous_response_id" in body else next(iter(dialect.system_keys), None))
        messages = list(_messages(text))
        if key:
            original = parse(body[key]) if key in body else None
            parts = [wire for _, wire in self._parts(dialect, messages[0], implicit)] if messages else []
            if parts and (wire := dialect.system_wire(parts, original)) is not None:
                body[key] = Raw(dump(wire))
                del messages[0]
            else:
                body.pop(key, None)
        originals = [parse(item.raw) for item in leading[-len(messages) :]] if len(leading) >= len(messages) else []
        return [
            Raw(dump(wire))
            for at, message in enumerate(messages)
            for wire in dialect.message_wire(
                message[-1][0].role.replace(BILLING, "system"),
                self._parts(dialect, message, implicit),
                originals[at] if originals else {},
            )
        ]

    def _history(self, dialect: Dialect, blocks: Entries, items: list[_Item], implicit: bool) -> Iterator[Raw]:
        logged: dict[object, list[Raw]] = {}
        for item in reversed(items):
            logged.setdefault((tuple(block.key for block in item.blocks), item.marks), []).append(item.raw)
        for message in _messages(blocks):
            marks = tuple((depth, lifetime) for depth, (_, lifetime) in enumerate(message, 1) if lifetime is not None)
            if same := logged.get((tuple(block.key for block, _ in message), marks)):
                yield same.pop()
                continue
            holders = (self._wire(dialect, block)[1] for block, _ in message)
            holder = next(filter(None, holders), {})
            for wire in dialect.message_wire(message[0][0].role, self._parts(dialect, message, implicit), holder):
                yield Raw(dump(wire))

    def _parts(self, dialect: Dialect, blocks: Entries, implicit: bool) -> list[tuple[Kind, Any]]:
        parts = []
        for block, lifetime in blocks:
            wire = self._wire(dialect, block)[0]
            wires = (
                [wire] if lifetime is None or wire is None else dialect.with_marker(wire, _marker(lifetime, implicit))
            )
            parts += [(block.kind, wire) for wire in wires]
        return parts

    def _wire(self, dialect: Dialect, block: Block) -> tuple[Any, Json]:
        if known := self._wires.get((dialect, block.content)):
            return known
        if derived := self._bench.derived.get(block) or self._bench.derived.get(self._reopened(block)):
            wire, holder = self._wire(dialect, derived[0])
            return derived[1](wire), holder
        if block.kind not in (Kind.TEXT, Kind.SYSTEM):
            raise InputError(f"this plan takes a {block.kind.value} from one API to another, which cannot be written")
        return dialect.text_wire(block.text, block.role), {}

    def _reopened(self, block: Block) -> Block:
        return self._log.store.opening_a_message(block, not block.opens)

    def _write_setup(self, body: Body, dialect: Dialect, sent: Prompt, prompt: Prompt) -> None:
        for key in {"model", "modelId"} & body.keys() if prompt.setup.model != sent.setup.model else ():
            body[key] = Raw(dump(prompt.setup.model))
        wanted = chosen_parameters(prompt.setup)
        retention = dict(wanted).get("retention")
        others = tuple(pair for pair in wanted if pair[0] != "retention")
        if others != tuple(pair for pair in chosen_parameters(sent.setup) if pair[0] != "retention"):
            donor = next(
                s for p, s in self._with_parameters.items() if tuple(x for x in p if x[0] != "retention") == others
            )
            for key in set(dialect.parameter_keys) - set(_NOT_PARAMETERS):
                if key in donor.fields:
                    body[key] = donor.fields[key]
                else:
                    body.pop(key, None)
            if "toolConfig" in body:
                choice = {k: v for k, v in parse(donor.fields.get("toolConfig", b"{}")).items() if k != "tools"}
                tools = {k: v for k, v in parse(body["toolConfig"]).items() if k == "tools"}
                body["toolConfig"] = Raw(dump(tools | choice))
        if retention in ("in_memory", "24h"):
            body["prompt_cache_retention"] = Raw(dump(retention))
        elif retention:
            options = parse(body.get("prompt_cache_options", b"{}")) or {}
            body["prompt_cache_options"] = Raw(dump(options | {"ttl": retention}))


def _halves(opening: Opening) -> tuple[Entries, Entries]:
    return opening.entries()[: opening.tool_count], opening.entries(opening.tool_count)


def _messages(blocks: Entries) -> Iterator[Entries]:
    starts = [
        at for at, (block, _) in enumerate(blocks) if not at or (block.opens and blocks[at - 1][0].role != BILLING)
    ]
    return (blocks[start:end] for start, end in zip(starts, [*starts[1:], len(blocks)], strict=False))


def _marker(lifetime: int, implicit: bool) -> Json:
    ttl = next(({"ttl": name} for name, seconds in LIFETIMES.items() if seconds == lifetime), {})
    if implicit:
        return {"prompt_cache_breakpoint": {"mode": "explicit"} | ttl}
    return {"cache_control": {"type": "ephemeral"} | ttl}
