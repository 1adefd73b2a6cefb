import json

import httpx
import pytest

from prefixscope.capture.wire_call import WireCall
from tests.capture.fake_provider import CHAT, CHAT_EVENTS, CHAT_REPLY

SECRET = "hunter2/hunter2"
MCP_TOOL = {"type": "mcp", "server_label": "crm", "authorization": SECRET, "headers": {"X-Anything": SECRET}}


def logged(body=CHAT, reply=CHAT_REPLY, status=200, url="http://upstream.test/v1/responses", headers=None):
    call = WireCall(httpx.Request("POST", url, json=body, headers=headers), status=status, complete=True)
    call.receive(reply if isinstance(reply, bytes) else json.dumps(reply).encode())
    return call.to_line(pytest.fail).decode()


@pytest.mark.parametrize(
    "carrier",
    [
        {"headers": {"authorization": f"Bearer {SECRET}"}},
        {"headers": {"x-api-key": SECRET}},
        {"headers": {"x-goog-api-key": SECRET}},
        {"headers": {"cookie": f"theme=dark; id={SECRET}"}},
        {"url": "http://upstream.test/v1/responses?key=hunter2%2Fhunter2"},
        {"url": "http://me:hunter2%2Fhunter2@upstream.test/v1/responses"},
        {"body": CHAT | {"api_key": SECRET}},
        {"body": CHAT | {"mcp_servers": [{"type": "url", "name": "crm", "authorization_token": SECRET}]}},
        {"body": CHAT | {"tools": [MCP_TOOL]}},
        {"body": {"model": "m", "input": [{"type": "tool_search_output", "tools": [MCP_TOOL]}]}},
        {"body": CHAT | {"data_sources": [{"parameters": {"authentication": {"type": "api_key", "key": SECRET}}}]}},
        {"body": CHAT | {"tools": [{"network_policy": {"domain_secrets": [{"value": SECRET}]}}]}},
    ],
)
def test_a_credential_is_not_stored_even_when_the_reply_repeats_it(carrier):
    reply = json.dumps(CHAT_REPLY | {"note": f"you sent {SECRET}"}).replace("/", "\\/").encode()
    line = logged(reply=reply, **carrier)
    assert "hunter2" not in line
    assert json.loads(line)["response"]["usage"] == CHAT_REPLY["usage"]


def test_a_remote_tools_address_keeps_only_its_origin():
    tool = {"type": "mcp", "server_url": "https://me:one@mcp.test/s/two/mcp?key=three"}
    line = json.loads(logged(CHAT | {"tools": [tool]}, CHAT_REPLY | {"tools": [tool]}))
    assert line["request"]["tools"] == line["response"]["tools"] == [{"type": "mcp", "server_url": "https://mcp.test"}]


@pytest.mark.parametrize(
    ("status", "reply"),
    [
        (401, {"error": {"message": "Incorrect API key provided: hunt***er2"}}),
        (403, b"<p>hunt***er2 is blocked</p>"),
        (200, {"error": {"message": "hunt***er2 has expired", "type": "auth"}}),
        (200, CHAT_EVENTS[0] + b'data: {"error": "hunt***er2 has expired"}\n\n'),
    ],
)
def test_error_messages_are_not_stored_since_they_quote_keys_in_part(status, reply):
    assert "hunt" not in logged(reply=reply, status=status)


def test_the_calls_own_key_is_removed_from_its_prompt():
    body = CHAT | {"messages": [{"role": "tool", "content": f"KEY={SECRET}\nDEBUG=1"}]}
    line = json.loads(logged(body, headers={"x-api-key": SECRET}))
    assert line["request"]["messages"][0]["content"] == "KEY=[removed]\nDEBUG=1"


def test_a_prompt_that_only_looks_secret_is_kept_exactly():
    schema = {"type": "object", "properties": {"password": {"type": "string", "description": "The password"}}}
    body = {
        "model": "ollama/small",
        "prompt_cache_key": "support-bot-2026",
        "max_tokens": 5,
        "tools": [{"name": "log_in", "input_schema": schema}, {"function": {"parameters": schema}}],
        "messages": [
            {"role": "assistant", "content": [{"type": "thinking", "signature": "abc"}, {"input": {"token": "t"}}]},
            {"role": "user", "content": [{"image_url": {"url": "https://img.test/a.png?v=2"}}, {"text": "ollama"}]},
        ],
    }
    assert json.loads(logged(body, headers={"authorization": "Bearer ollama"}))["request"] == body


def test_credentials_in_the_upstream_address_reach_the_upstream_only(provider, start_recorder):
    recorder = start_recorder(provider.address.replace("//", "//me:pw@") + "/v1?key=k1")
    recorder.client.post("/v1/chat/completions?b=2", json=CHAT)
    [(path, headers, _)] = provider.seen
    assert (path, headers["authorization"]) == ("/v1/chat/completions?key=k1&b=2", "Basic bWU6cHc=")
    assert recorder.lines()[0]["url"] == f"{provider.address}/v1/chat/completions"
