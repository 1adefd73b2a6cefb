import pytest

from prefixscope.capture.replay.destination import Destination
from prefixscope.capture.replay.outgoing import Outbox, Shaping
from prefixscope.cli import replay as command
from prefixscope.dialects.detect import ANTHROPIC, CHAT, CONVERSE, GEMINI
from prefixscope.errors import InputError
from tests.builders import analyze, conversation, in_dialect

KEYS = {
    "OPENAI_API_KEY": "openai",
    "ANTHROPIC_API_KEY": "anthropic",
    "GEMINI_API_KEY": "gemini",
    "AWS_BEARER_TOKEN_BEDROCK": "bedrock",
    "PREFIXSCOPE_API_KEY": "own",
}
LOG = in_dialect(conversation(3), "chat")
REMOTE = "https://llm.test"


@pytest.mark.parametrize(
    ("address", "key"),
    [
        ("https://api.openai.com/v1", "openai"),
        ("https://EU.api.openai.com", "openai"),
        ("https://api.anthropic.com", "anthropic"),
        ("https://generativelanguage.googleapis.com", "gemini"),
        ("https://bedrock-runtime.us-east-1.amazonaws.com", "bedrock"),
        ("https://bedrock-runtime.s3.amazonaws.com", "own"),
        ("https://api.openai.com.llm.test", "own"),
        ("https://llm.test/api.anthropic.com", "own"),
        ("http://127.0.0.1:8080", "own"),
        ("http://[::1]:8080", "own"),
    ],
)
def test_a_providers_key_goes_to_that_provider_alone(address, key):
    assert Destination(address, KEYS).key == key


@pytest.mark.parametrize(
    ("address", "environment", "message"),
    [
        ("http://api.openai.com", KEYS, "unencrypted"),
        ("http://llm.test", KEYS, "unencrypted"),
        ("http://localhost.llm.test", KEYS, "unencrypted"),
        ("https://api.openai.com", {"PREFIXSCOPE_API_KEY": "own"}, "set OPENAI_API_KEY"),
        ("https://me:hunter2@llm.test", {}, "must not hold"),
        ("https://llm.test?key=hunter2", {}, "must not hold"),
        (REMOTE, {"PREFIXSCOPE_API_KEY": "hunter2\nx"}, "no key has"),
        ("llm.test:8080", {}, "--to must be an http"),
    ],
)
def test_refusals_name_the_cause_and_no_secret(address, environment, message):
    with pytest.raises(InputError, match=message) as refusal:
        Destination(address, environment)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("base", "dialect", "endpoint"),
    [
        ("", CHAT, "/v1/chat/completions"),
        ("/v1/", ANTHROPIC, "/v1/messages"),
        ("/anthropic", ANTHROPIC, "/anthropic/v1/messages"),
        ("/v1beta/openai", CHAT, "/v1beta/openai/chat/completions"),
        ("/deployments/d/chat/completions?api-version=1", CHAT, "/deployments/d/chat/completions?api-version=1"),
        ("", GEMINI, "/v1beta/models/..%2Fa%3Fb:streamGenerateContent?alt=sse"),
        ("", CONVERSE, "/model/..%2Fa%3Fb/converse-stream"),
    ],
)
def test_endpoints(base, dialect, endpoint):
    assert str(Destination(REMOTE + base, {}).endpoint(dialect, "../a?b")) == REMOTE + endpoint


def test_each_dialect_carries_the_key_in_its_own_header():
    assert "authorization" not in Destination("https://api.anthropic.com", KEYS).headers(ANTHROPIC)
    destination = Destination(REMOTE, KEYS)
    assert destination.headers(ANTHROPIC)["x-api-key"] == destination.headers(GEMINI)["x-goog-api-key"] == "own"
    assert destination.headers(CHAT)["authorization"] == "Bearer own"


def test_a_local_server_gets_no_providers_key_and_no_proxy_is_used(replay, provider):
    proxies = {"HTTP_PROXY": f"{provider.address}", "NO_PROXY": "", "no_proxy": ""}
    log = [record | {"url": f"{provider.address}/logged/v1/chat/completions"} for record in LOG]
    assert replay(log, env={"OPENAI_API_KEY": "openai"} | proxies).exit_code == 0
    # A proxy would be sent the whole URL.
    assert [(path, headers["authorization"]) for path, headers, _ in provider.seen] == [
        ("/v1/chat/completions", None)
    ] * 3


def test_without_a_terminal_another_machine_needs_yes(replay, intercepted, tmp_path):
    result = replay(LOG, "-o", tmp_path / "out.jsonl", to=REMOTE, input="y\n")
    assert (result.exit_code, intercepted) == (2, [])
    assert "Estimated cost: $0.0" in result.stderr
    assert "if nothing is read from the cache" in result.stderr
    assert "--yes" in result.stderr
    assert not (tmp_path / "out.jsonl").exists()
    assert replay(LOG, "--yes", to=REMOTE).exit_code == 0
    assert {str(request.url) for request in intercepted} == {f"{REMOTE}/v1/chat/completions"}


@pytest.mark.parametrize(("answer", "sent"), [("y\n", 3), ("n\n", 0), ("\n", 0)])
def test_it_asks_before_sending_to_another_machine(replay, intercepted, monkeypatch, answer, sent):
    monkeypatch.setattr(command, "_has_terminal", lambda: True)
    result = replay(LOG, to=REMOTE, input=answer, as_json=False)
    assert result.stderr.index("Estimated cost") < result.stderr.index("[y/N]")
    assert len(intercepted) == sent


def test_an_unknown_price_is_called_unknown(replay, intercepted):
    assert "Estimated cost: unknown" in replay(LOG, "--model", "house-model", to=REMOTE).stderr


def test_prompts_in_a_format_that_a_provider_does_not_take_are_left_out(tmp_path):
    analysis = analyze(tmp_path, conversation(2) + LOG)
    exchanges = analysis.edited_exchanges(analysis.as_sent)
    outbox = Outbox(analysis.as_sent.calls, exchanges, Destination("https://api.openai.com", KEYS), Shaping(cap=16))
    assert outbox.left_out == {"api.openai.com does not take the Anthropic Messages format": 2}
    assert [outgoing.url.path for outgoing in outbox.requests] == ["/v1/chat/completions"] * 3
