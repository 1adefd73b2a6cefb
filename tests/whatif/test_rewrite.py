import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefixscope
from prefixscope.dialects.wire import from_body
from prefixscope.whatif.plan import parse_edits
from prefixscope.whatif.rewrite import native_line
from tests.builders import DIALECTS, analyze, clock, clocked, in_dialect, troubled

EDITS = [
    *(f"--move time:{place}" for place in ("turn", "system-end", "start", "before=policy")),
    *("--move policy:start", "--move persona:turn", "--move note:turn", "--move note:system-end"),
    *("--split policy:5 --move policy.5:start", "--round time:hour", "--round time:day", "--freeze time"),
    *("--edit persona@2:patient=>calm", "--sort-tools", "--tool-order refund,<unlisted-tools>", "--mount-tools"),
    *("--sort-keys", "--lift delegate", "--mark tools", "--mark turn", "--mark previous-turn", "--unmark all"),
    *("--mark before=policy", "--unmark turn", "--lifetime 1h", "--lifetime 12h", "--append-only", "--pin-model"),
    *("--pin-parameters", "--share-opening", "--freeze note", "--freeze tools"),
]


@settings(max_examples=80)
@given(st.integers(0, 50), st.sampled_from(list(DIALECTS)), st.lists(st.sampled_from(EDITS), max_size=3, unique=True))
def test_analysing_the_written_log_gives_the_what_ifs_figures(tmp_path, seed, dialect, edits):
    analysis = analyze(tmp_path, in_dialect(troubled(seed), dialect))
    try:
        simulation = analysis.simulate(parse_edits(" ".join(edits)))
    except prefixscope.InputError:
        return  # a lifetime that this model lacks, or a fifth marker
    written = tmp_path / "written.jsonl"
    written.write_bytes(b"".join(map(native_line, analysis.edited_exchanges(simulation))))
    again = prefixscope.analyze(written).as_sent
    assert [(c.total, c.read, c.write, c.cost) for c in again.calls] == [
        (c.total, c.read, c.write, c.cost) for c in simulation.calls
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_empty_plan_writes_every_body_as_it_was(tmp_path, dialect):
    log = in_dialect(troubled(1), dialect)
    analysis = analyze(tmp_path, log)
    assert [from_body(e.body) for e in analysis.edited_exchanges(analysis.as_sent)] == [r["request"] for r in log]


def test_untouched_fields_stay_and_usage_goes(tmp_path):
    log = clocked(3)
    for record in log:
        record["request"] |= {"temperature": 0.25, "metadata": {"user_id": "u1"}}
        record["response"] = {"id": "m1", "usage": {"input_tokens": 3000}}
    analysis = analyze(tmp_path, log)
    *_, last = map(native_line, analysis.edited_exchanges(analysis.simulate(["--move", "time:turn"])))
    written, sent = json.loads(last), log[-1]["request"]
    assert written["response"] == {"id": "m1"}
    assert list(written["request"]) == list(sent)
    for key in ("temperature", "metadata", "tools"):
        assert written["request"][key] == sent[key]
    assert "Current time" not in json.dumps(written["request"]["system"])
    turns = [message["content"] for message in written["request"]["messages"] if message["role"] == "user"]
    assert [turn[-1]["text"].strip() for turn in turns] == [clock(0), clock(1), clock(2)]
    assert [turn[0]["type"] for turn in turns] == ["text", "tool_result", "tool_result"]
    assert ["cache_control" in turn[-1] for turn in turns] == [False, False, True]


def test_a_plan_that_moves_the_tools_is_never_written(tmp_path):
    analysis = analyze(tmp_path, clocked(2))
    with pytest.raises(prefixscope.InputError, match="moves the tools"):
        analysis.edited_exchanges(analysis.simulate(["--move", "tools:system-end"]))


def test_every_recorded_log_is_written_back_unchanged(shared_data):
    for path in sorted((shared_data / "recorded").glob("*/*.jsonl"))[::6]:
        analysis = prefixscope.analyze(path)
        sent = [json.loads(line)["request"] for line in path.read_bytes().splitlines()]
        written = [from_body(exchange.body) for exchange in analysis.edited_exchanges(analysis.as_sent)]
        assert written == [sent[request.record] for request in analysis.log.requests], path.name
