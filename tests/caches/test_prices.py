"""Each expected cost is worked out from the provider's published price table."""

from datetime import UTC, datetime

import pytest

from prefixscope import InputError
from prefixscope.reports.text import report_lines
from tests.builders import analyze, conversation


def call(model, when="2026-09-21T12:00", fields=None, **usage):
    request = {"model": model, "messages": [{"role": "user", "content": f"Hello {model} {usage}"}]} | (fields or {})
    return {
        "timestamp": datetime.fromisoformat(when).replace(tzinfo=UTC).timestamp(),
        "request": request,
        "response": {"usage": usage},
    }


def claude(model="claude-sonnet-4-5", ordinary=1_000, read=0, write=0, long=0, **more):
    split = {"ephemeral_5m_input_tokens": write - long, "ephemeral_1h_input_tokens": long}
    return call(
        model,
        input_tokens=ordinary,
        cache_read_input_tokens=read,
        cache_creation_input_tokens=write,
        cache_creation=split,
        **more,
    )


def openai(model, total, read=0, write=0, **more):
    return call(
        model, prompt_tokens=total, prompt_tokens_details={"cached_tokens": read, "cache_write_tokens": write}, **more
    )


@pytest.mark.parametrize(
    ("log", "microdollars"),
    [
        ([claude(read=10_000, write=4_000)], 1_000 * 3 + 10_000 * 0.3 + 4_000 * 3.75),
        ([claude(write=4_000, long=3_000)], 1_000 * 3 + 1_000 * 3.75 + 3_000 * 6),
        ([claude(read=199_000)], 1_000 * 3 + 199_000 * 0.3),
        ([claude(read=199_001)], 1_000 * 6 + 199_001 * 0.6),
        ([claude("claude-opus-4-6", fields={"inference_geo": "us"})], 1_000 * 5 * 1.1),
        (
            [claude(), claude("claude-haiku-4-5", read=5_000), openai("gpt-4o", 3_000, 2_048)],
            3_000 + 1_000 + 500 + 952 * 2.5 + 2_048 * 1.25,
        ),
        ([openai("gpt-5.6-sol", 2_000, write=2_000, when="2026-08-01T00:00")], 2_000 * 6.25),
        ([openai("gpt-5.6-sol", 2_000, write=2_000, when="2026-09-01T00:00")], 2_000 * 5),
        (
            [
                openai(
                    "gpt-5.6-sol",
                    2_000,
                    write=2_000,
                    when="2026-12-02T00:00",
                    fields={"prompt_cache_options": {"ttl": "12h"}},
                )
            ],
            2_000 * 12.5,
        ),
        ([openai("deepseek-v4-flash", 1_000, when="2026-09-21T12:00")], 1_000 * 0.15),
        ([openai("deepseek-v4-flash", 1_000, when="2026-09-21T07:00")], 1_000 * 0.3),
        ([openai("deepseek-v4-flash", 1_000, when="2026-09-20T07:00")], 1_000 * 0.15),
    ],
    ids=[
        "5m",
        "1h",
        "below-tier",
        "long-context",
        "us-only",
        "mixed",
        "old-price",
        "new-price",
        "12h",
        "off-peak",
        "peak",
        "sunday",
    ],
)
def test_reported_cost(tmp_path, log, microdollars):
    assert analyze(tmp_path, log).reported.cost == pytest.approx(microdollars / 1e6)


def test_predicted_cost_and_waste_follow_from_the_token_counts(tmp_path):
    analysis = analyze(
        tmp_path, [record | {"timestamp": 1_790_000_000 + 900 * at} for at, record in enumerate(conversation())]
    )
    totals = analysis.predicted
    assert totals.cost == pytest.approx(((totals.input - totals.write) * 3 + totals.write * 3.75) / 1e6)
    assert analysis.wasted_cost == pytest.approx(analysis.wasted_tokens * (3.75 - 0.3) / 1e6)


def test_an_unknown_price_is_unknown_and_settings_supply_it(tmp_path):
    log = conversation(2, model="house-1")
    unpriced = analyze(tmp_path, log)
    assert unpriced.predicted.cost is None
    assert "No price is known for house-1" in "\n".join(report_lines(unpriced))
    settings = tmp_path / "config" / "prefixscope" / "settings.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text(
        '\ufeff[[models]]\nmatch = "house"\nrules = "anthropic"\nminimum = 10\nprice = { input = 2, read = 0.2 }',
        "utf-8",
    )
    totals = analyze(tmp_path, log, settings=settings).predicted
    assert totals.cost == pytest.approx(
        ((totals.input - totals.read - totals.write) * 2 + totals.read * 0.2 + totals.write * 2.5) / 1e6
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[models]]\nmatch = 'x'\nminimun = 3", "number 1: .*minimun"),
        ("[[models]]\nmatch = '('", "number 1"),
        ("[[models]]\nmatch = 'x'\nrules = 'nope'", "unknown rule set"),
        ("[rules.vllm]\nstep = 0", r"\[rules.vllm\]"),
        ("version = 2", "newer"),
        ("[rules", "not valid TOML"),
    ],
)
def test_bad_settings_name_their_place(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        analyze(tmp_path, conversation(1), settings=tmp_path / "s.toml")
