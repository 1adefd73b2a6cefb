import base64
import struct

import pytest

from prefixscope.dialects.media import image, image_tokens
from prefixscope.dialects.usage import read_diagnosis, read_usage
from prefixscope.prompts.usage import Usage
from tests.builders import (
    DIALECTS,
    analyze,
    as_chat,
    as_gemini,
    as_responses,
    body,
    causes,
    clocked,
    conversation,
    in_dialect,
    prose,
    records,
)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_is_healthy_when_it_appends_and_names_a_clock(tmp_path, dialect):
    healthy = analyze(tmp_path, in_dialect(conversation(), dialect))
    assert (causes(healthy), healthy.verdicts[-1].states.read > 2_500) == ([], True)
    broken = analyze(tmp_path, in_dialect(clocked(), dialect))
    assert (causes(broken), broken.verdicts[-1].divergence.section) == (["volatile_value"], "time")


@pytest.mark.parametrize(
    ("response", "usage"),
    [
        (
            {"usage": {"input_tokens": 5, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 10}},
            (105, 90, 10),
        ),
        ({"usage": {"input_tokens": 105}}, (105, None, None)),
        ({"usage": {"input_tokens": 105, "input_tokens_details": {"cached_tokens": 90}}}, (105, 90, None)),
        (
            {"usage": {"prompt_tokens": 105, "prompt_tokens_details": {"cached_tokens": 90, "cache_write_tokens": 90}}},
            (105, 90, 15),
        ),
        ({"usage": {"prompt_tokens": 105, "prompt_cache_hit_tokens": 90}}, (105, 90, None)),
        ({"usage": {"inputTokens": 5, "cacheReadInputTokens": 90, "cacheWriteInputTokens": 10}}, (105, 90, 10)),
        ({"usageMetadata": {"promptTokenCount": 105, "cachedContentTokenCount": 90}}, (105, 90, None)),
        ({"usageMetadata": {"promptTokenCount": 105}}, (105, None, None)),
        ({"timings": {"cache_n": 90, "prompt_n": 15}}, (105, 90, None)),
    ],
)
def test_usage_means_the_same_for_every_provider(response, usage):
    assert read_usage(response) == Usage(*usage)


def test_a_providers_own_diagnosis_is_read():
    miss = {"type": "tools_changed", "cache_missed_input_tokens": 4100}
    assert read_diagnosis({"diagnostics": {"cache_miss_reason": miss}}) == "tools_changed (4,100 tokens)"
    assert (
        read_diagnosis({"prompt_cache_diagnostics": {"type": "cache_miss", "reason": "input_changed"}})
        == "input_changed"
    )
    assert read_diagnosis({"diagnostics": None}) is None


@pytest.mark.parametrize(
    ("model", "size", "detail", "tokens"),
    [
        ("claude-sonnet-4-5", (3840, 2160), "", 1560),
        ("claude-opus-4-7", (3840, 2160), "", 4784),
        ("claude-sonnet-4-20250514", (200, 200), "", 64),
        ("gpt-4o", (1024, 1024), "", 765),
        ("gpt-4o", (4096, 8192), "low", 85),
        ("gpt-5.2", (1800, 2400), "high", 1452),
        ("gemini-2.5-flash", (384, 300), "", 258),
        ("gemini-2.5-flash", (960, 540), "", 6 * 258),
        ("gemini-3.1-pro", (960, 540), "", 1120),
    ],
)
def test_images_follow_the_providers_formulas(model, size, detail, tokens):
    assert image_tokens(model, *size, detail) == tokens


def png(width, height, padding=0):
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height) + bytes(40 + padding)
    return base64.b64encode(header).decode()


def test_image_sizes_are_read_from_headers():
    jpeg = b"\xff\xd8\xff\xe0\0\4ab\xff\xc0\0\x11\x08" + struct.pack(">HH", 30, 40)
    gif = b"GIF89a" + struct.pack("<HH", 40, 30) + bytes(2)
    assert {image(data).pixels for data in (png(40, 30), *(base64.b64encode(d).decode() for d in (jpeg, gif)))} == {
        (40, 30)
    }
    assert image("https://example.com/a.png").pixels is None


def test_an_image_is_not_counted_by_its_base64(tmp_path):
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png(280, 280, 900_000)}}
    with_picture = body(0)
    with_picture["messages"][0]["content"].insert(0, picture)
    totals = [analyze(tmp_path, records([request])).predicted.input for request in (body(0), with_picture)]
    assert totals[1] - totals[0] == 100


def chained(turns, with_output=True):
    whole = [as_responses(body(turn)) for turn in range(turns + 1)]
    log = []
    for turn in range(turns):
        items = whole[turn]["input"]
        link = {"previous_response_id": f"r{turn - 1}", "input": items[-1:]} if turn else {}
        output = {"output": [whole[turn + 1]["input"][-2]]} if with_output else {}
        log.append({"request": whole[turn] | link, "response": {"id": f"r{turn}"} | output})
    return log, whole[:turns]


def test_a_response_chain_is_rebuilt(tmp_path):
    log, whole = chained(4)
    figures = [[(c.total, c.read) for c in analyze(tmp_path, each).as_sent.calls] for each in (log, whole)]
    assert figures[0] == figures[1]


def test_a_chain_keeps_its_leading_developer_message(tmp_path):
    log, _ = chained(3)
    log[0]["request"]["input"].insert(0, {"role": "developer", "content": prose(300, "rules")})
    analysis = analyze(tmp_path, log)
    assert analysis.healthy and len({call.prompt.opening.end for call in analysis.as_sent.calls}) == 1


def test_what_the_server_holds_is_stated_and_no_divergence_is_claimed(tmp_path):
    log, _ = chained(4)
    cached = [{"request": as_gemini(body(turn)) | {"cachedContent": "cachedContents/1"}} for turn in range(2)]
    for partial in ([log[1], log[3]], cached):
        last = analyze(tmp_path, partial).to_dict()["requests"][-1]
        assert (last["divergence"], last["causes"]) == (None, [])
        assert "the server holds" in last["unseen"][0]


def test_plain_text_that_grows_is_healthy_and_a_clock_in_it_is_found(tmp_path):
    def prompts(line):
        talk = ""
        for at in range(4):
            talk += f"User: {prose(40, at)}\nAssistant:"
            yield {"model": "local", "prompt": f"You are a bot.\n{line.format(at)}\n{prose(300)}\n{talk}"}
            talk += f" {prose(40, 9 + at)}\n"

    assert analyze(tmp_path, prompts("Be kind.")).healthy
    assert causes(analyze(tmp_path, prompts("Current time: 14:0{}"))) == ["volatile_value"]


def test_a_string_and_a_single_text_block_are_the_same(tmp_path):
    log = conversation(3)
    log[1]["request"]["messages"][0]["content"] = log[1]["request"]["messages"][0]["content"][0]["text"]
    assert analyze(tmp_path, log).healthy


def test_openai_text_totals_are_exact(tmp_path):
    request = {
        "model": "gpt-4o",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
    }
    analysis = analyze(tmp_path, [request])
    assert (analysis.predicted.input, analysis.about) == (3 + 1 + 2 * 4 + 3, "")
    assert analyze(tmp_path, [as_chat(body(0))]).about == "~"
