import pytest
from click.testing import CliRunner

import prefixscope
from prefixscope.cli import main
from prefixscope.reports.gate import assert_cache_friendly
from prefixscope.reports.gate_baseline import changes_against
from tests.builders import MARK, body, clock, clocked, conversation, prose, records, system_text, tool, write_log

ALLOW_CLOCK = '[[tool.prefixscope.allow]]\ncause = "volatile_value"\nsection = "time"\nreason = "Legal wants it"\n'


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs the command from a folder inside a project."""
    (folder := tmp_path / "tests").mkdir()
    monkeypatch.chdir(folder)

    def run(log, *flags, settings="", baseline=None, extra=""):
        (tmp_path / "pyproject.toml").write_text(settings, encoding="utf-8")
        with write_log(folder / "log.jsonl", log).open("a", encoding="utf-8") as file:
            file.write(extra)
        if baseline:
            flags += ("--baseline", str(write_log(folder / "baseline.jsonl", baseline)))
        result = CliRunner().invoke(main, ["check", "log.jsonl", *flags], catch_exceptions=False)
        return result.exit_code, result.output

    return run


def saying(text, turns=3, **fields):
    return conversation(turns, system=[{"type": "text", "text": text} | MARK], **fields)


def test_a_healthy_log_passes_until_the_minimum_is_over_its_rate(check):
    assert check(conversation(), "--min-hit-rate", "0.7")[0] == 0
    code, output = check(conversation(), "--min-hit-rate", "95%")
    assert (code, "under the minimum of 95%" in output) == (1, True)


def test_the_flag_outranks_the_file_and_reported_usage_the_prediction(check):
    strict = "[tool.prefixscope]\nmin-hit-rate = 0.99\n"
    assert [check(conversation(), *flags, settings=strict)[0] for flags in ([], ["--min-hit-rate", "0"])] == [1, 0]
    usage = {"usage": {"input_tokens": 3_000, "cache_read_input_tokens": 0}}
    output = check([record | {"response": usage} for record in conversation()], "--min-hit-rate", "0.5")[1]
    assert "FAIL  The reported hit rate is 0.0%" in output


@pytest.mark.parametrize("rate", ["70", "-1", "nan", "most"])
def test_a_rate_out_of_range_is_bad_usage(check, rate):
    assert check(conversation(), "--min-hit-rate", rate)[0] == 2


def test_a_break_fails_until_the_suggested_entry_has_a_reason(check):
    code, output = check(clocked())
    assert (code, "volatile_value in time" in output) == (1, True)
    entry = "\n".join(line.strip() for line in output[output.index("[[tool") :].splitlines()[:4])
    assert check(clocked(), settings=entry)[0] == 2
    code, output = check(clocked(), settings=entry.replace('""', '"Legal wants it"'))
    assert (code, "allowed: Legal wants it" in output) == (0, True)


def test_an_allowance_covers_only_its_section_and_never_the_hit_rate(check):
    code, output = check(clocked(), settings=ALLOW_CLOCK.replace('"time"', '"tiem"'))
    assert (code, "volatile_value in tiem matched no break" in output) == (1, True)
    assert check(clocked(), settings=ALLOW_CLOCK.replace('"time"', '"*"'))[0] == 0
    assert check(clocked(), "--min-hit-rate", "0.7", settings=ALLOW_CLOCK)[0] == 1


def test_expiry_needs_an_allowance_too(check):
    log = records([body(turn) for turn in range(3)], gap=900)
    assert check(log)[0] == 1
    assert check(log, settings='[[tool.prefixscope.allow]]\ncause = "expired"\nreason = "Nightly"')[0] == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (ALLOW_CLOCK.replace("volatile_value", "volatile"), "did you mean volatile_value"),
        (ALLOW_CLOCK.replace("reason", "why"), "unknown field `why`"),
        (ALLOW_CLOCK.replace('section = "time"\n', ""), "needs a section"),
        (ALLOW_CLOCK.replace('reason = "Legal wants it"\n', ""), "missing required field `reason`"),
        ("[tool.prefixscope]\nmin_hit_rate = 0.7", "the keys are min-hit-rate"),
        ("[tool.prefixscope]\nmin-hit-rate = 70", "<= 1.0"),
        ("[tool]\nprefixscope = 3", "Expected `object`"),
        ("[tool.prefixscope", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_settings_is_named(check, settings, message):
    code, output = check(conversation(), settings=settings)
    assert (code, message in output, "pyproject.toml" in output) == (2, True, True)


def test_a_named_settings_file_must_have_the_table(check, tmp_path):
    (other := tmp_path / "gate.toml").write_text(ALLOW_CLOCK, encoding="utf-8")
    assert check(clocked(), "--config", str(other))[0] == 0
    assert [check(clocked(), "--config", name)[0] for name in ("../pyproject.toml", "missing.toml")] == [2, 2]


def test_nothing_to_judge_does_not_pass(check):
    code, output = check(conversation(1))
    assert (code, "Nothing to judge" in output) == (1, True)
    assert check([])[0] == 2


def test_a_compaction_is_no_failure(check):
    summary = [{"role": "user", "content": [{"type": "text", "text": "<summary>All is well.</summary>"}]}]
    code, output = check(records([*(body(turn) for turn in range(5)), body(0, messages=summary)]))
    assert (code, "a compaction" in output) == (0, True)


def test_an_unreadable_record_fails_but_a_failed_call_does_not(check):
    cut = '{"request": {"model": "cl\n'
    assert [check(conversation(), *flags, extra=cut)[0] for flags in ([], ["--max-skipped", "1"])] == [1, 0]
    log = conversation()
    code, output = check([*log, log[-1] | {"response": {"type": "error", "error": {"type": "overloaded_error"}}}])
    assert (code, "the call failed" in output) == (0, True)


def test_an_edit_against_the_baseline_is_placed_and_priced(check, tmp_path):
    before, after = saying(system_text()), saying(system_text(persona="cheerful"))
    code, output = check(after, baseline=before)
    assert code == 1
    assert "system_edited in persona" in output
    assert "+ You are a cheerful support agent." in output

    # What it says a running conversation loses is what one does lose when the edit is released under it.
    old, new = (prefixscope.analyze(tmp_path / "tests" / name) for name in ("baseline.jsonl", "log.jsonl"))
    [change] = changes_against(old, new)
    released = prefixscope.analyze(write_log(tmp_path / "both.jsonl", [*before[:2], *after[2:]]))
    assert change.lost_tokens == pytest.approx(released.wasted_tokens, rel=0.02)
    assert change.cost == pytest.approx(released.wasted_cost, rel=0.02)


def customers(*names):
    return [{"session": name, "request": body(turn, name, f"Customer: {name}")} for name in names for turn in range(2)]


def shots(answer):
    example = [{"role": "user", "content": prose(300)}, {"role": "assistant", "content": answer}]
    question = [[{"role": "user", "content": [{"type": "text", "text": prose(20, n)}]}] for n in range(3)]
    return [body(0, messages=example + asked) for asked in question]


TOOLS = [tool("find"), tool("refund"), tool("delegate")]
DATED = [saying(system_text(f"Today's date is 2026-09-{day}.")) for day in (21, 22)]
SAME = {
    "another conversation": (conversation(), records([body(turn, "b") for turn in range(3)])),
    "one request each": (conversation(1), conversation(1)),
    "a clock": (clocked(3), clocked(6)[3:]),
    "another day": DATED,
    "other customers": (customers("Ann", "Bo", "Cy"), customers("Di", "Ed", "Flo")),
    "one customer before": (customers("Ann"), customers("Di", "Ed", "Flo")),
    "tools that were shuffled already": (
        [body(0, tools=TOOLS), body(1, tools=TOOLS[::-1])],
        conversation(tools=[*TOOLS[1:], TOOLS[0]]),
    ),
    "the same examples": (shots("Yes"), shots("Yes")),
}
CHANGED = {
    "system_edited in time": (conversation(), clocked()),
    "system_edited in persona": (clocked(), saying(system_text(clock(30), "rude"))),
    "system_edited in policy": (saying(system_text()), saying(system_text() + " ")),
    "tools_changed in tools": (conversation(), conversation(tools=TOOLS[:2])),
    "tools_reordered in tools": (conversation(), conversation(tools=TOOLS[::-1])),
    "model_changed": (conversation(), conversation(model="claude-opus-4-1")),
    "history_edited in history": (shots("Yes"), shots("No")),
}


@pytest.mark.parametrize("name", SAME)
def test_what_is_known_to_vary_is_no_change(check, name):
    baseline, log = SAME[name]
    assert "ok    The prefix is the same" in check(log, baseline=baseline)[1]


@pytest.mark.parametrize("name", CHANGED)
def test_each_kind_of_change_is_found_alone(check, name):
    baseline, log = CHANGED[name]
    code, output = check(log, baseline=baseline)
    assert (code, f"{name}, from" in output, output.count(", from about token")) == (1, True, 1)


def test_an_allowed_value_may_differ_from_the_baselines(check):
    before, after = (saying(f"# Build\n{build}\n\n{system_text()}") for build in ("4f2a", "91c7"))
    assert check(after, baseline=before)[0] == 1
    assert check(after, baseline=before, settings=ALLOW_CLOCK.replace('"time"', '"build"'))[0] == 0


def test_the_assertion_for_pytest_carries_the_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_cache_friendly(write_log(tmp_path / "good.jsonl", conversation()), min_hit_rate=0.7)
    with pytest.raises(AssertionError, match="the clock changed"):
        assert_cache_friendly(write_log(tmp_path / "bad.jsonl", clocked()), baseline="good.jsonl")
