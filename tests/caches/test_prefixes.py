import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefixscope.prompts.tokens import O200k
from tests.builders import analyze, as_chat, as_gemini, body, causes, conversation, in_dialect, prose, records


def reads(analysis):
    return [call.read for call in analysis.as_sent.calls]


def chat(*texts, model="local", **fields):
    roles = ("user", "assistant")
    return {
        "model": model,
        "messages": [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)],
    } | fields


def settings(tmp_path, text):
    (tmp_path / "settings.toml").write_text(text)
    return tmp_path / "settings.toml"


@pytest.mark.parametrize("turns", [1, 2, 5, 20])
def test_the_ideal_hit_rate_of_an_append_only_conversation(tmp_path, turns):
    messages = [f"w{at:03}" + " word" * 50 for at in range(turns)]
    analysis = analyze(tmp_path, [chat(*messages[: at + 1]) for at in range(turns)], "ideal")
    size = analysis.as_sent.calls[0].total
    assert [call.total for call in analysis.as_sent.calls] == [size * (at + 1) for at in range(turns)]
    assert analysis.predicted.hit_rate == pytest.approx((turns - 1) / (turns + 1), abs=1e-12)


words = st.lists(st.sampled_from(["red", "green", "blue"]), min_size=1, max_size=4).map(" ".join)


@given(st.lists(st.lists(words, min_size=1, max_size=3), min_size=2, max_size=8))
def test_the_ideal_cache_reads_the_longest_prefix_of_any_earlier_request(tmp_path, conversations):
    tokenizer = O200k()
    lists = [
        [
            token
            for at, text in enumerate(texts)
            for token in (*tokenizer.frame(("user", "assistant")[at % 2]), *tokenizer.encode(text))
        ]
        for texts in conversations
    ]

    def common(first, second):
        return next(
            (at for at, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]),
            min(len(first), len(second)),
        )

    naive = [max((common(earlier, tokens) for earlier in lists[:at]), default=0) for at, tokens in enumerate(lists)]
    assert reads(analyze(tmp_path, [chat(*texts) for texts in conversations], "ideal")) == naive


def test_an_unknown_model_gets_the_ideal_cache_and_no_price(tmp_path):
    summary = analyze(tmp_path, [chat("Hello there")] * 2).to_dict()
    assert (summary["requests"][0]["rules"], summary["summary"]["predicted"]["cost_usd"]) == ("ideal", None)


def test_openai_reads_in_steps_from_its_minimum(tmp_path):
    analysis = analyze(tmp_path, in_dialect(conversation(), "chat"))
    assert all(read % 128 == 0 and read >= 1_024 for read in reads(analysis)[1:])
    assert (analysis.predicted.write, analysis.wasted_tokens) == (0, 0)
    assert causes(
        analyze(tmp_path, [chat(prose(600), model="gpt-4o"), chat(prose(600), "a", "b", model="gpt-4o")])
    ) == ["below_minimum"]


@pytest.mark.parametrize(
    ("model", "fields", "hit"),
    [("gpt-4o", {}, False), ("gpt-5", {}, True), ("gpt-5", {"prompt_cache_retention": "in_memory"}, False)],
)
def test_openai_retention_decides_a_twenty_minute_gap(tmp_path, model, fields, hit):
    analysis = analyze(tmp_path, records([as_chat(body(turn), model) | fields for turn in range(2)], gap=1_200))
    assert causes(analysis) == ([] if hit else ["expired"])


def test_a_cache_key_partitions_and_is_never_shown(tmp_path):
    analysis = analyze(
        tmp_path, records([as_chat(body(turn)) | {"prompt_cache_key": f"tenant{turn}"} for turn in range(2)])
    )
    assert causes(analysis) == ["cache_key_changed"]
    assert "tenant" not in str(analysis.to_dict())


def test_gpt_4_has_no_cache_and_no_findings(tmp_path):
    analysis = analyze(tmp_path, [as_chat(body(turn), "gpt-4") for turn in range(3)])
    assert (reads(analysis), analysis.findings) == ([0, 0, 0], [])


def test_deepseek_stores_a_shared_prefix_only_once_it_has_seen_it_twice(tmp_path):
    found = reads(analyze(tmp_path, [as_chat(body(0, name), "deepseek-v4-flash") for name in "bcd"]))
    assert found[:2] == [0, 0] and found[2] > 1_500 and found[2] % 128 == 0


def test_gemini_4_holds_back_the_last_2050_tokens(tmp_path):
    system = [{"type": "text", "text": prose(9_000)}]
    calls = analyze(tmp_path, [as_gemini(body(turn, system=system), "gemini-4-pro") for turn in range(2)]).as_sent.calls
    assert calls[1].read == calls[1].total - 2_050


@pytest.mark.parametrize(
    ("model", "url", "rules"),
    [
        ("anthropic/claude-sonnet-4.6", "https://openrouter.ai/api/v1/chat/completions", "anthropic"),
        ("openai/gpt-4o-mini", "https://openrouter.ai/api/v1/chat/completions", "openai"),
        ("openai/gpt-oss-120b", "https://openrouter.ai/api/v1/chat/completions", "ideal"),
        ("gemini-2.5-flash", "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions", "gemini"),
    ],
)
def test_rules_follow_the_model_and_not_the_wire_format(tmp_path, model, url, rules):
    assert analyze(tmp_path, [{"url": url, "request": chat("Hi", model=model)}]).rule_names == [rules]


def test_vllm_reads_whole_blocks_and_always_computes_the_last_token(tmp_path):
    log = [chat(prose(300))] * 2
    total = analyze(tmp_path, log, "vllm").as_sent.calls[1].total
    assert reads(analyze(tmp_path, log, "vllm"))[1] == (total - 3) // 64 * 64
    sixteen = settings(tmp_path, "[rules.vllm]\nstep = 16")
    assert reads(analyze(tmp_path, log, "vllm", settings=sixteen))[1] == (total - 3) // 16 * 16


def test_an_engine_also_holds_its_last_reply_if_it_comes_back_unchanged(tmp_path):
    def second_read(sent_back):
        first = {
            "request": chat(prose(100)),
            "response": {"id": "1", "choices": [{"message": {"content": prose(60, 1)}}]},
        }
        return reads(analyze(tmp_path, [first, chat(prose(100), sent_back, "Go on.")], "sglang"))[1]

    assert second_read(prose(60, 1)) - second_read("Something else.") == O200k().count(prose(60, 1))


@pytest.mark.parametrize("limit", ["capacity = 500", "slots = 1"])
def test_a_full_engine_evicts_the_least_recently_used(tmp_path, limit):
    first, other = prose(300, "a"), "Other. " + prose(400, "b")
    log = [chat(first), chat(other), chat(first, "Yes.", "More.")]
    assert causes(analyze(tmp_path, log, "llama.cpp")) == []
    analysis = analyze(tmp_path, log, "llama.cpp", settings=settings(tmp_path, f'[rules."llama.cpp"]\n{limit}'))
    assert (causes(analysis), reads(analysis)[2] < 100) == (["evicted"], True)
