"""OpenTelemetry's JSON form: GenAI and OpenInference spans, and Claude Code's log events."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Raw

from prefixscope.dialects.wire import Body, Json, as_list, dig, first_of, parse
from prefixscope.logs import spans
from prefixscope.logs.calls import clean_url
from prefixscope.logs.exchange import FAILED, Exchange, Skipped
from prefixscope.logs.format import Format, Item, UnusableError, as_name, as_object, attempt_each
from prefixscope.logs.formats.claude_code_events import ClaudeCodeEvents
from prefixscope.logs.times import milliseconds_between, to_epoch

_SIGNALS = frozenset(("resourceSpans", "resourceLogs", "resourceMetrics"))
_OPERATIONS = ("chat", "text_completion", "generate_content", "completion")
_ERROR_CODES = (2, "STATUS_CODE_ERROR")


class _Span(NamedTuple):
    fields: Json
    attributes: Json
    service: str | None

    def id_in(self, key: str) -> str | None:
        return f"{self.fields.get('traceId')} {self.fields[key]}" if self.fields.get(key) else None


class Otlp(Format):
    name = "OpenTelemetry export"

    def __init__(self, path: Path | None) -> None:
        super().__init__(path)
        self._nesting = spans.Nesting()
        self._events = ClaudeCodeEvents(path)

    @staticmethod
    def recognises(fields: Body) -> bool:
        return not _SIGNALS.isdisjoint(fields)

    def read(self, text: Raw, origin: str) -> Iterable[Item]:
        batch: Json = parse(text)
        if _SIGNALS.isdisjoint(batch):
            raise UnusableError("not an OpenTelemetry batch")
        for number, event in enumerate(_members(batch, "Logs", "logRecords"), 1):
            self._events.add(event.attributes, f"{origin}#{number}")
        calls = [span for span in _members(batch, "Spans", "spans") if _is_model_call(span.attributes)]
        for span in calls:
            self._nesting.expect(span.id_in("parentSpanId"))
        return attempt_each(self._read_span, calls, origin)

    def flush(self) -> Iterable[Item]:
        return self._events.flush()

    def finish(self) -> Iterator[Item]:
        yield from self.flush()
        yield from self._events.unanswered()

    def _read_span(self, span: _Span, origin: str) -> list[Item]:
        fields, attributes = span.fields, span.attributes
        usage = spans.attribute_usage(attributes)
        if usage is None and dig(fields, "status", "code") in _ERROR_CODES:
            return [Skipped(origin, FAILED, harmless=True)]
        start = to_epoch(fields.get("startTimeUnixNano"))
        response = as_object(attributes.get("output.value"))
        host = as_name(attributes.get("server.address"))
        session = as_name(first_of(attributes, "gen_ai.conversation.id", "session.id"))
        exchange = Exchange(
            origin=origin,
            response=response if "id" in response else None,
            url=host and clean_url(host if "//" in host else f"https://{host}"),
            time=start,
            duration_ms=milliseconds_between(start, to_epoch(fields.get("endTimeUnixNano"))),
            # A trace of one span says nothing about which calls belong together.
            session=session or (as_name(fields.get("traceId")) if fields.get("parentSpanId") else None),
            service=span.service,
            model=as_name(first_of(attributes, "llm.model_name", "gen_ai.response.model", "gen_ai.request.model")),
            usage=usage,
        )
        if response_id := as_name(attributes.get("gen_ai.response.id") or response.get("id")):
            exchange.call_id = f"{response_id} {fields.get('traceId')} {usage}"
        parameters = as_object(attributes.get("llm.invocation_parameters"))
        dropped = bool(fields.get("droppedAttributesCount"))
        if dropped and usage is None:
            exchange.note = "Some spans lost their token counts to a limit. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
        spans.set_prompt(exchange, attributes.get("input.value"), attributes, parameters, dropped=dropped)
        return [self._nesting.settle(exchange, span.id_in("spanId"), span.id_in("parentSpanId"))]


def _is_model_call(attributes: Json) -> bool:
    if kind := attributes.get("openinference.span.kind"):
        return bool(kind == "LLM")
    if operation := first_of(attributes, "gen_ai.operation.name", "llm.request.type"):
        return operation in _OPERATIONS
    return "gen_ai.request.model" in attributes and "embed" not in str(attributes["gen_ai.request.model"])


def _members(batch: Json, signal: str, key: str) -> Iterator[_Span]:
    for resource in as_list(batch.get(f"resource{signal}")):
        service = as_name(_attributes(dig(resource, "resource", "attributes")).get("service.name"))
        for scope in as_list(dig(resource, f"scope{signal}")):
            for member in as_list(dig(scope, key)):
                attributes = _attributes(dig(member, "attributes"))
                yield _Span(member, attributes, None if str(service).startswith("unknown_service") else service)


def _attributes(pairs: Any) -> Json:
    return {str(dig(pair, "key")): _plain(dig(pair, "value")) for pair in as_list(pairs)}


def _plain(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "arrayValue" in value:
        return [_plain(item) for item in as_list(dig(value, "arrayValue", "values"))]
    if "kvlistValue" in value:
        return _attributes(dig(value, "kvlistValue", "values"))
    return next(iter(value.values()), None)
