"""Small synthetic logs in every format. Each holds the same two calls, which read 0 and then 1,500 tokens."""

import base64
import csv
import gzip
import hashlib
import io
import json
import sqlite3
from contextlib import closing

import yaml

from prefixscope.dialects.usage import read_usage
from prefixscope.dialects.wire import from_body
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.reader import read_exchanges

URL = "https://api.anthropic.com/v1/messages"
MODEL = "claude-sonnet-4-5"
START = 1_776_436_328
SYSTEM = "Answer questions about parcels. " * 200
HISTORY = [
    {"role": "user", "content": "Where is my parcel?"},
    {"role": "assistant", "content": [{"type": "text", "text": "In Graz."}]},
    {"role": "user", "content": "Since when?"},
]
READS = [0, 1500]
TURNS = (0, 1)


def stamp(turn, seconds=0):
    return f"2026-04-17T14:{32 + turn}:{8 + seconds:02}Z"


def request(turn):
    return {"model": MODEL, "system": SYSTEM, "messages": HISTORY[: 2 * turn + 1]}


def response(turn):
    usage = {"input_tokens": 1600 - READS[turn], "cache_read_input_tokens": READS[turn], "output_tokens": 9}
    return {"id": f"msg_{turn}", "model": MODEL, "content": HISTORY[1]["content"], "usage": usage}


def sse(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def stream(turn):
    return sse({"type": "message_start", "message": response(turn)}, {"type": "message_stop"})


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def envelope(turn, **more):
    return {"timestamp": stamp(turn), "url": URL, "request": request(turn), "response": response(turn)} | more


def native():
    return [envelope(turn) for turn in TURNS]


def claude_trace():
    return [
        {
            "request": {
                "timestamp": START + 60 * turn,
                "url": f"{URL}?key=secret",
                "headers": {},
                "body": request(turn),
            },
            "response": {"timestamp": START + 60 * turn + 1, "status_code": 200, "body_raw": stream(turn)},
            "logged_at": stamp(turn, 3),
        }
        for turn in TURNS
    ]


def har_entry(turn, **content):
    headers = [{"name": "X-Claude-Code-Session-Id", "value": "s"}, {"name": "x-api-key", "value": "secret"}]
    return {
        "startedDateTime": stamp(turn),
        "time": 900,
        "timings": {"receive": 400},
        "request": {"method": "POST", "url": URL, "headers": headers, "postData": {"text": json.dumps(request(turn))}},
        "response": {"status": 200, "content": content or {"text": stream(turn)}},
    }


def archive(*entries):
    return {"log": {"version": "1.2", "entries": list(entries)}}


def har():
    packed = base64.b64encode(gzip.compress(json.dumps(response(1)).encode(), mtime=0)).decode()
    return [archive(har_entry(0), har_entry(1, text=packed, encoding="base64"))]


def claude_tap():
    return [
        {
            "timestamp": stamp(turn, 2),
            "turn": turn + 1,
            "duration_ms": 2000,
            "upstream_base_url": "https://api.anthropic.com",
            "request": {"path": "/v1/messages?beta=true", "headers": {}, "body": request(turn)},
            "response": {"status": 200, "body": response(turn)},
        }
        for turn in TURNS
    ]


def compact_records():
    for record in claude_tap():
        record["request"]["body"]["messages"][0] = {"__claude_tap_blob_ref__": {"hash": "h"}}
        yield {"__claude_tap_compact_record__": {"refs": [{"path": "/request/body/messages/0"}]}, "record": record}


def claude_tap_bundle():
    blobs = {"h": {"payload": HISTORY[0]}}
    return [{"__claude_tap_compact_trace__": {"version": 1}, "records": list(compact_records()), "blobs": blobs}]


def transcript_turn(turn, **more):
    common = {"sessionId": "s", "cwd": "/home/me/shop"} | more
    reply = {"uuid": f"a{turn}", "parentUuid": f"u{turn}", "timestamp": stamp(turn, 5), "message": response(turn)}
    return [
        {"type": "user", "uuid": f"u{turn}", "timestamp": stamp(turn), "message": HISTORY[2 * turn]} | common,
        {"type": "assistant"} | reply | common,
    ]


def transcript():
    return [{"type": "file-history-snapshot"}, *transcript_turn(0), *transcript_turn(1)]


def digest(message):
    text = json.dumps(message, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def transcript_with_requests():
    records = [{"type": "api-request-shape", "shapeHash": "shape", "shape": {"system": SYSTEM}}]
    for turn in TURNS:
        user, reply = transcript_turn(turn, requestRef=f"r{turn}")
        call = {"type": "api-request", "id": f"r{turn}", "timestamp": stamp(turn), "shapeHash": "shape", "keep": turn}
        call |= {
            "params": {"model": MODEL, "betas": ["b1"], "thread": {"type": "none"}},
            "base": "r0" if turn else None,
        }
        call["tail"] = [digest(message) for message in HISTORY[turn : 2 * turn + 1]]
        call["cacheControl"] = [{"path": ["messages", 2 * turn, "content", 0], "value": {"type": "ephemeral"}}]
        blob = {"type": "api-request-blob", "hash": digest(user["message"]), "message": user["message"]}
        records += [user, blob, call, reply]
    return records


def codex_line(turn, kind, **payload):
    return {"timestamp": stamp(turn), "type": kind, "payload": payload}


def codex_count(turn):
    last = {"input_tokens": 1600, "cached_input_tokens": READS[turn], "output_tokens": 9}
    info = {"last_token_usage": last, "total_token_usage": {"input_tokens": 1600 * (turn + 1)}}
    return codex_line(turn, "event_msg", type="token_count", info=info)


def codex():
    records = [codex_line(0, "session_meta", id="s", cwd="C:\\work\\shop", base_instructions={"text": SYSTEM})]
    for turn in TURNS:
        records += [
            codex_line(turn, "turn_context", model="gpt-5"),
            codex_line(turn, "response_item", type="message", **HISTORY[2 * turn]),
            codex_line(turn, "response_item", type="message", **HISTORY[1]),
            codex_count(turn),
            codex_count(turn),
        ]
    return records


def harness():
    header = {"config": {"model": "deepseek-chat"}, "system": SYSTEM, "tools": [{"name": "track", "parameters": {}}]}
    records = [{"type": "request/header", "data": {"header": header}, "time": START * 1000}]
    for turn in TURNS:
        common = {"surfaceOp": "append", "time": (START + 60 * turn) * 1000}
        usage = {"inputTokens": 1600 - READS[turn], "cacheReadTokens": READS[turn]}
        records.append({"type": "user/message", "data": HISTORY[2 * turn]} | common)
        records.append({"type": "assistant/message", "data": {"message": HISTORY[1], "usage": usage}} | common)
    opening = {"type": "session", "id": "s", "delegationDepth": 0, "cwd": "/home/me/shop"}
    return [opening, *(record | {"seq": seq} for seq, record in enumerate(records))]


def litellm_row(turn):
    usage = {"prompt_tokens": 1600, "prompt_tokens_details": {"cached_tokens": READS[turn]}}
    row = {"id": f"msg_{turn}", "call_type": "anthropic_messages", "startTime": START + 60 * turn, "model": MODEL}
    return row | {"api_base": URL, "trace_id": "s", "metadata": {"usage_object": usage}}


def litellm():
    system = {"role": "system", "content": SYSTEM}
    return [litellm_row(turn) | {"messages": [system, *request(turn)["messages"]]} for turn in TURNS]


def spend_log():
    private = {"metadata": {"headers": {"authorization": "secret"}}, "api_key": "secret"}
    return [
        litellm_row(turn) | {"messages": {}, "proxy_server_request": json.dumps(request(turn) | private)}
        for turn in TURNS
    ]


def attribute_list(attributes):
    return [{"key": key, "value": {"stringValue": str(value)}} for key, value in attributes.items()]


def span(turn, attributes, **more):
    times = {"startTimeUnixNano": f"{START + 60 * turn}000000000"}
    return {"traceId": "t", "spanId": f"s{turn}", "attributes": attribute_list(attributes)} | times | more


def span_batch(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def genai_attributes(turn):
    messages = [{"role": m["role"], "parts": [{"type": "text", "content": "Hi"}]} for m in request(turn)["messages"]]
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": MODEL,
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": SYSTEM}]),
        "gen_ai.input.messages": json.dumps(messages),
        "gen_ai.usage.input_tokens": 1600,
        "gen_ai.usage.cache_read.input_tokens": READS[turn],
    }


def genai():
    return [span_batch(span(turn, genai_attributes(turn))) for turn in TURNS]


def openinference():
    def attributes(turn):
        counts = {"llm.token_count.prompt": 1600, "llm.token_count.prompt_details.cache_read": READS[turn]}
        logged = request(turn) | {"extra_headers": {"x-api-key": "secret"}}
        return {"openinference.span.kind": "LLM", "input.value": json.dumps(logged)} | counts

    return [span_batch(*(span(turn, attributes(turn)) for turn in TURNS))]


def event_batch(*events):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"attributes": attribute_list(e)} for e in events]}]}]}


def claude_code_events():
    def event(turn, name, body):
        return {"event.name": name, "event.timestamp": stamp(turn), "request_body_id": turn, "body": json.dumps(body)}

    return [
        event_batch(event(turn, "api_request_body", request(turn)), event(turn, "api_response_body", response(turn)))
        for turn in TURNS
    ]


def generation(turn):
    messages = [{"role": "system", "content": SYSTEM}, *request(turn)["messages"]]
    usage = {"input": 1600 - READS[turn], "input_cache_read": READS[turn], "output": 9, "total": 1609}
    row = {"id": f"g{turn}", "traceId": "t", "type": "GENERATION", "startTime": stamp(turn), "model": MODEL}
    return row | {"input": json.dumps(messages), "usageDetails": usage}


def langfuse():
    return [{"trace": {"sessionId": "s"}, "observations": [generation(0), {"type": "SPAN"}, generation(1)]}]


def cassette():
    def interaction(turn):
        reply = {"status": {"code": 200}, "headers": {"Date": [f"Fri, 17 Apr 2026 14:{32 + turn}:08 GMT"]}}
        return {
            "request": {"method": "POST", "uri": URL, "body": json.dumps(request(turn))},
            "response": reply | {"body": {"string": stream(turn)}},
        }

    return [{"interactions": [interaction(turn) for turn in TURNS]}]


def lmcache():
    return [
        {"timestamp": (START + turn) * 10**6, "input": "Hi " * turn, "output": "", "session_id": 7} for turn in (0, 1)
    ]


WITH_USAGE = [
    *(native, claude_trace, har, claude_tap, claude_tap_bundle, transcript, transcript_with_requests, codex, harness),
    *(litellm, spend_log, genai, openinference, claude_code_events, langfuse, cassette),
]


def yaml_cassette():
    return yaml.safe_dump(cassette()[0]).encode()


def table(rows):
    rows, text = list(rows), io.StringIO()
    csv.writer(text).writerows([rows[0], *([json.dumps(cell) for cell in row.values()] for row in rows)])
    return text.getvalue().encode()


def tap_database(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE records (session_id, payload_json)")
        database.execute("CREATE TABLE record_blobs (session_id, hash, payload_json)")
        database.executemany("INSERT INTO records VALUES ('s', ?)", [[json.dumps(row)] for row in compact_records()])
        database.execute("INSERT INTO record_blobs VALUES ('s', 'h', ?)", [json.dumps(HISTORY[0])])
    return path


def read_data(folder, data, name="log"):
    """The calls and the skipped records of a file with these bytes or records."""
    path = folder / name
    path.write_bytes(data if isinstance(data, bytes) else lines(*data))
    return read_paths(path)


def read_paths(*paths):
    items = list(read_exchanges(paths))
    return [item for item in items if isinstance(item, Exchange)], [item for item in items if isinstance(item, Skipped)]


def usage_of(call):
    return call.usage or read_usage(call.response or {})


def reads(calls):
    return [usage and usage.read for usage in map(usage_of, calls)]


def body(call):
    return from_body(call.body)
