"""Files that the tools themselves wrote."""

import pytest

from prefixscope.errors import InputError
from tests.logs.builders import body, read_paths, reads


@pytest.fixture
def samples(shared_data):
    return shared_data / "formats"


def test_every_sample_opens_or_says_why_not(samples):
    for path in samples.glob("*/*"):
        if "no-llm-traffic" in path.name:
            with pytest.raises(InputError, match="holds no model calls"):
                read_paths(path)
        else:
            calls, skipped = read_paths(path)
            assert calls, path
            assert not [record for record in skipped if "JSON" in record.reason or "wrong type" in record.reason], path


def test_replays_of_one_session_agree(samples):
    calls, _ = read_paths(samples / "claude-trace")
    main = [call for call in calls if "sonnet" in body(call)["model"]]
    assert [reads(main)[index] for index in (0, 1, 12, 13, 14)] == [0, 15_032, 24_874, 0, 13_515]
    for name in ("har/mitmproxy-replay*", "claude-tap/replay-session*", "claude-tap/replay-traces*"):
        replay, _ = read_paths(samples / name)
        assert reads(replay) == reads(main)
        assert [body(call)["messages"] for call in replay] == [body(call)["messages"] for call in main]
    some = main[:4] + main[12:15]
    for name in ("litellm/standard*", "litellm/spend*", "otel/genai*"):
        assert reads(read_paths(samples / name)[0]) == reads(some)
    # Two of these spans lost their token counts to the SDK's limit on attributes.
    assert reads(read_paths(samples / "otel/openinference-anthropic*")[0]) == [*reads(some)[:4], None, None, 13_515]
    for name in ("litellm/standard*", "otel/openinference-anthropic*"):
        for call, original in zip(read_paths(samples / name)[0], some, strict=True):
            assert all(body(call)[key] == body(original)[key] for key in ("system", "tools", "messages"))


def test_the_codex_session_keeps_its_chain(samples):
    for path in samples.glob("claude-tap/codex-websocket-session*"):
        calls, _ = read_paths(path)
        assert [body(call)["previous_response_id"] for call in calls[2:]] == [
            call.response["id"] for call in calls[1:-1]
        ]
        assert (len(calls), reads(calls)[5], reads(calls)[9]) == (26, 6_528, 6_528)
