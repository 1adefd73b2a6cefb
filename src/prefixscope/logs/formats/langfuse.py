"""Langfuse generations, from a trace download, a table or blob export, or an API page."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Raw

from prefixscope.dialects.usage import usage_of
from prefixscope.dialects.wire import Body, Json, as_list, count, dig, first_of, parse
from prefixscope.logs import spans
from prefixscope.logs.exchange import FAILED, Exchange, Skipped
from prefixscope.logs.format import Format, Item, as_name, as_object, attempt_each, value_of
from prefixscope.logs.times import milliseconds_between, to_epoch
from prefixscope.prompts.usage import Usage

_AFTER_UNDERSCORE = re.compile(r"_([a-z])")
_READ_KEYS = ("input_cached_tokens", "input_cache_read", "prompt_details.cache_read", "cache_read_input_tokens")
_WRITE_KEYS = ("input_cache_creation", "input_cache_write", "prompt_details.cache_write", "cache_creation_input_tokens")


def _is_observation(fields: Any) -> bool:
    return isinstance(fields, dict) and "type" in fields and ("traceId" in fields or "trace_id" in fields)


def _camel_case(row: Json) -> Json:
    return {_AFTER_UNDERSCORE.sub(lambda match: match[1].upper(), key): value for key, value in row.items()}


class Langfuse(Format):
    name = "Langfuse export"

    def __init__(self, path: Path | None) -> None:
        super().__init__(path)
        self._nesting = spans.Nesting()

    @staticmethod
    def recognises(fields: Body) -> bool:
        if "meta" in fields and "data" in fields:
            return any(map(_is_observation, as_list(value_of(fields, "data"))))
        return "observations" in fields or (
            _is_observation(fields) and bool(fields.keys() & {"startTime", "start_time"})
        )

    def read(self, text: Raw, origin: str) -> Iterable[Item]:
        record: Json = parse(text)
        rows = [record] if _is_observation(record) else record["data" if "data" in record else "observations"]
        generations = [_camel_case(row) for row in rows if dig(row, "type") == "GENERATION"]
        for generation in generations:
            self._nesting.expect(_id_in(generation, "parentObservationId"))
        read = partial(self._read_generation, as_name(dig(record, "trace", "sessionId") or record.get("sessionId")))
        if generations and _is_observation(record):
            return read(generations[0], origin)
        return attempt_each(read, generations, origin)

    def _read_generation(self, session: str | None, row: Json, origin: str) -> list[Item]:
        attributes = as_object(as_object(row.get("metadata")).get("attributes"))
        usage = _usage(as_object(row.get("usageDetails")) or as_object(row.get("usage")))
        if usage is None or usage.read is None:
            usage = spans.attribute_usage(attributes) or usage
        if usage is None and row.get("level") == "ERROR":
            return [Skipped(origin, FAILED, harmless=True)]
        start = to_epoch(row.get("startTime"))
        exchange = Exchange(
            origin=origin,
            time=start,
            ttft_ms=milliseconds_between(start, to_epoch(row.get("completionStartTime"))),
            duration_ms=milliseconds_between(start, to_epoch(row.get("endTime"))),
            session=session or as_name(first_of(row, "sessionId", "traceId")),
            model=as_name(first_of(row, "model", "providedModelName")),
            usage=usage,
        )
        spans.set_prompt(exchange, row.get("input"), attributes, as_object(row.get("modelParameters")), dropped=False)
        return [self._nesting.settle(exchange, _id_in(row, "id"), _id_in(row, "parentObservationId"))]


def _id_in(row: Json, key: str) -> str | None:
    return f"{row.get('traceId')} {row[key]}" if row.get(key) else None


def _usage(details: Json) -> Usage | None:
    fresh, output = first_of(details, "input", "input_tokens"), first_of(details, "output", "output_tokens")
    read, long = count(first_of(details, *_READ_KEYS)), count(details.get("input_cache_creation_1h"))
    write = count(first_of(details, *_WRITE_KEYS))
    # Where the lifetimes are listed, the general key holds either their sum or what is left after them.
    if by_lifetime := (count(details.get("input_cache_creation_5m")) or 0) + (long or 0):
        write = max(write or 0, by_lifetime)
    # Only the total shows whether this integration's `input` includes the cached tokens.
    outputs = sum(count(value) or 0 for key, value in details.items() if key.startswith("output"))
    with_cached = (count(fresh) or 0) + (read or 0) + (write or 0)
    total = count(details.get("total"))
    if total is None or total - outputs >= with_cached:
        return usage_of(fresh, read, write, long, outputs or output, inclusive=False)
    return spans.span_usage(fresh, read, write, output, long)
