import json

import pytest

from tests.builders import body, clocked, conversation, in_dialect, records
from tests.capture.fake_provider import CHAT

TOKEN = "third-party-token-0123456789"
MCP = {"type": "mcp", "server_label": "crm", "server_url": "https://crm.test/mcp", "authorization": TOKEN}
ASK = {"model": "gpt-5", "input": "Hello"}
CONTENTS = {"model": "gemini-2.5-flash", "contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


@pytest.mark.parametrize(
    ("logged", "sent"),
    [
        (CHAT | {"max_completion_tokens": 900, "n": 8, "store": True}, CHAT | STREAMED | {"max_tokens": 4}),
        (CHAT | {"model": "o3", "max_tokens": 9}, CHAT | STREAMED | {"model": "o3", "max_completion_tokens": 4}),
        (ASK | {"background": True}, ASK | {"stream": True, "max_output_tokens": 16}),
        ({"prompt": "Hello", "n_predict": -1}, {"prompt": "Hello", "max_tokens": 4} | STREAMED),
        (body(1), body(1) | {"max_tokens": 4, "stream": True}),
        (
            CONTENTS | {"generation_config": {"max_output_tokens": 900, "candidate_count": 3, "seed": 1}},
            {"contents": CONTENTS["contents"], "generationConfig": {"seed": 1, "maxOutputTokens": 4}},
        ),
        (
            {"modelId": "m", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]},
            {"messages": [{"role": "user", "content": [{"text": "Hi"}]}], "inferenceConfig": {"maxTokens": 4}},
        ),
    ],
)
def test_output_is_capped_in_each_dialects_field_and_the_rest_is_kept(replay, logged, sent):
    assert replay([logged], "--max-tokens", 4).bodies == [sent]


def test_thinking_budgets_shrink_and_different_ones_stay_different(replay):
    budgets = [31_999, 8_000, 31_999]
    log = records([body(0, max_tokens=64_000, thinking={"type": "enabled", "budget_tokens": n}) for n in budgets])
    sent = [(request["thinking"]["budget_tokens"], request["max_tokens"]) for request in replay(log).bodies]
    assert sent == [(1_024, 1_040), (1_025, 1_041), (1_024, 1_040)]


def test_beta_names_travel_as_a_header(replay, provider):
    log = records([body(0, betas=["b-2", "bad\r\nname"])], headers={"anthropic-beta": "a-1,oauth-2025-04-20"})
    assert "betas" not in replay(log).bodies[0]
    assert provider.seen[0][1]["anthropic-beta"] == "a-1,b-2"


def test_a_plan_changes_what_is_sent(replay):
    result = replay(in_dialect(clocked(3), "chat"), "--best", "--limit", 2)
    assert "--move" in result.data["plan"]
    assert len(result.bodies) == 2
    assert result.bodies[0]["messages"][0] == result.bodies[1]["messages"][0]
    assert "Current time" in json.dumps(result.bodies[1]["messages"][-1])


@pytest.mark.parametrize(
    "request_body",
    [
        ASK | {"tools": [MCP]},
        ASK | {"tools": [{"type": "a_future_tool"}]},
        ASK | {"input": [{"type": "tool_search_output", "tools": [MCP]}]},
        body(0, mcp_servers=[{"type": "url", "url": "https://crm.test", "authorization_token": TOKEN}]),
        body(0, tools=[{"type": "web_search_20250305", "name": "web_search"}]),
        CHAT | {"web_search_options": {}},
        CONTENTS | {"tools": [{"googleSearch": {}}]},
    ],
)
def test_server_side_tools_are_sent_only_when_allowed_and_their_tokens_never_saved(replay, tmp_path, request_body):
    refused = replay([request_body])
    assert (refused.exit_code, refused.bodies) == (2, [])
    assert "--server-tools" in refused.stderr
    allowed = replay([request_body], "--server-tools", "-o", tmp_path / "out.jsonl")
    for name in ("tools", "mcp_servers", "input"):
        assert allowed.bodies[0].get(name) == request_body.get(name)
    assert TOKEN not in (tmp_path / "out.jsonl").read_text("utf-8") + allowed.output


@pytest.mark.parametrize("dialect", ["anthropic", "chat", "responses", "gemini", "converse"])
def test_tools_that_the_client_runs_are_sent(replay, dialect):
    assert len(replay(in_dialect(conversation(2), dialect)).bodies) == 2


def test_a_gateways_credentials_and_address_stay_behind(replay):
    sent = replay([CHAT | {"api_base": "https://other.test", "api_key": TOKEN, "metadata": {"auth_token": TOKEN}}])
    assert "api_base" not in sent.bodies[0]
    assert TOKEN not in json.dumps(sent.bodies)


def test_a_chain_may_begin_with_a_warm_up_call(replay):
    warm_up = {"request": ASK | {"generate": False}, "response": {"id": "r1", "output": []}}
    (sent,) = replay([warm_up, {"request": ASK | {"input": "More", "previous_response_id": "r1"}}]).bodies
    assert [item["content"] for item in sent["input"]] == ["Hello", "More"]


def test_a_pinned_model_reaches_the_path(replay, provider):
    log = in_dialect(conversation(2), "converse")
    log[1]["request"]["modelId"] = "us.anthropic.claude-opus-4-6-v1"
    replay(log, "--pin-model")
    assert len(provider.seen) == 2
    assert len({path for path, _, _ in provider.seen}) == 1


def test_stored_turns_are_spelt_out_and_a_live_conversation_is_left_alone(replay):
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}
    result = replay(
        [
            {"request": ASK, "response": {"id": "r1", "output": [said]}},
            {"request": ASK | {"input": "More", "previous_response_id": "r1"}},
            {"request": ASK | {"previous_response_id": "r0"}},
            {"request": ASK | {"conversation": "conv_1"}},
            {"model": "gpt-5", "usage": {"prompt_tokens": 50}},
        ]
    )
    first, second = result.bodies
    assert first["input"] == "Hello"
    assert second["input"] == [{"role": "user", "content": "Hello"}, said, {"role": "user", "content": "More"}]
    assert "previous_response_id" not in second
    assert list(result.data["left_out"].values()) == [1, 1, 1]
