"""Whole requests, rebuilt from the `api-request*` records of a Claude Code transcript."""

import hashlib
import json
from typing import Any, NamedTuple

from msgspec import Raw

from prefixscope.dialects.wire import Body, Json, as_list, dig, dump, join_items, parse, to_body, without
from prefixscope.logs.exchange import Exchange
from prefixscope.logs.times import to_epoch


class _Request(NamedTuple):
    record: Json
    hashes: list[str] | None
    """Of its messages. None if it continues a request that the file does not hold."""


class RequestRecords:
    def __init__(self) -> None:
        self._shapes: dict[str, Body] = {}
        self._messages: dict[str, bytes] = {}
        self._requests: dict[Any, _Request] = {}
        self._unanswered: dict[Any, str] = {}
        self._replies: dict[str, list[Any]] = {}
        self._unhashed: set[str] = set()

    def add(self, record: Json, origin: str) -> None:
        match record["type"]:
            case "api-request-shape":
                self._shapes[record["shapeHash"]] = to_body(record["shape"])
            case "api-request-blob":
                self._messages.setdefault(record["hash"], dump(record["message"]))
            case "api-request":
                keep, base = record.get("keep") or 0, self._requests.get(record.get("base"))
                kept = (base.hashes or [])[:keep] if base else []
                hashes = kept + as_list(record.get("tail")) if len(kept) == keep else None
                self._requests[record["id"]] = _Request(without(record, ("tail",)), hashes)
                self._unanswered[record["id"]] = origin

    def add_reply_blocks(self, reply_id: str, blocks: list[Any]) -> None:
        """Replies are not stored a second time as blobs. Later requests name them by hash."""
        self._replies.setdefault(reply_id, []).extend(blocks)
        self._unhashed.add(reply_id)

    def unanswered(self) -> list[str]:
        return list(self._unanswered.values())

    def rebuild(self, request_id: Any) -> tuple[Body | None, float | None]:
        """The body, unless a part of it is missing, and when it was sent."""
        self._unanswered.pop(request_id, None)
        if request_id not in self._requests:
            return None, None
        record, hashes = self._requests[request_id]
        try:
            body = None if hashes is None else self._body(record, hashes)
        except (LookupError, TypeError):
            body = None
        return body, to_epoch(record.get("timestamp"))

    def _body(self, record: Json, hashes: list[str]) -> Body | None:
        parameters = record.get("params") or {}
        if any(dig(holder, "thread", "type") not in (None, "none") for holder in (record, parameters)):
            return None
        self._hash_replies()
        body = to_body(without(parameters, ("thread",))) | self._shapes[record["shapeHash"]]
        messages = [self._messages[digest] for digest in hashes]
        for marker in record.get("cacheControl") or []:
            match marker["path"]:
                case []:
                    body["cache_control"] = Raw(dump(marker["value"]))
                case ["messages", index, *steps]:
                    messages[index] = _marked(messages[index], steps, marker["value"])
                case [key, *steps]:
                    body[key] = Raw(_marked(body[key], steps, marker["value"]))
        # `system` also tells the dialect, since a transcript has no URL.
        return {"system": Raw(b"[]")} | body | {"messages": join_items(messages)}

    def _hash_replies(self) -> None:
        for reply_id in sorted(self._unhashed):
            message = {"role": "assistant", "content": self._replies[reply_id]}
            canonical = json.dumps(message, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
            # JavaScript writes a lone surrogate as an escape, and so does this error handler.
            digest = hashlib.sha256(canonical.encode(errors="backslashreplace")).hexdigest()
            self._messages.setdefault(digest, dump(message))
        self._unhashed.clear()


def _marked(text: bytes | Raw, steps: list[Any], marker: Any) -> bytes:
    root = [parse(text)]
    target: Any = root
    for step in (0, *steps):
        if isinstance(target[step], str):
            target[step] = [{"type": "text", "text": target[step]}]
        target = target[step]
    target["cache_control"] = marker
    return dump(root[0])


def take_betas(exchange: Exchange) -> None:
    """Claude Code logs its betas in the body, although they travel as a header."""
    if exchange.body and "betas" in exchange.body:
        exchange.betas = ",".join(map(str, as_list(parse(exchange.body.pop("betas"))))) or None
