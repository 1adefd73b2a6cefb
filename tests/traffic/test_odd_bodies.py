"""Bodies with any value in any place give figures or the declared error, in every output."""

import copy
import json
import random

import pytest

import prefixscope
from prefixscope.diagnosis.side_by_side import SideBySide
from prefixscope.dialects.wire import dump
from prefixscope.reports.text import diff_lines, report_lines
from prefixscope.whatif.outline import outline
from prefixscope.whatif.rewrite import native_line
from prefixscope.widgets.folds import Folds
from tests.builders import DIALECTS, MARK, analyze, body, history, in_dialect, records, troubled

ODD = [
    None,
    "",
    " ",
    "\n",
    "\ud800",
    "<a>",
    0,
    -1,
    1e30,
    float("nan"),
    True,
    [],
    {},
    [None],
    [[]],
    [{}],
    {"type": "text"},
    "1h",
]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damaged(seed):
    rng = random.Random(seed)
    log = copy.deepcopy(in_dialect(troubled(seed % 7)[:5], rng.choice(list(DIALECTS))))
    for record in log[::2]:
        usage = {"input_tokens": 900, "cache_read_input_tokens": 1_500, "cache_creation_input_tokens": 700}
        record |= {"ttft_ms": 300, "response": {"id": f"r{record['timestamp']}", "model": "m", "usage": usage}}
    for _ in range(rng.randint(1, 4)):
        record = rng.choice(log)
        holder, key = rng.choice(list(places(record))[: rng.choice((12, 1_000))] or [(record, "request")])
        if rng.random() < 0.25:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(rng.choice(ODD))
    return log


def use_in_every_way(folder, log):
    analysis = analyze(folder, log)
    assert json.loads(dump(analysis.to_dict()))["summary"]["requests"] + len(analysis.log.skipped) <= len(log)
    assert "\n".join(report_lines(analysis)).encode()
    fixed = analysis.simulate([word for finding in analysis.findings[:3] for word in finding.fix])
    for run in (analysis.as_sent, fixed):
        for index in range(len(run.calls)):
            verdict = run.verdict(index)
            assert sum(verdict.states) == verdict.call.total and min(verdict.states) >= 0
            assert "\n".join(diff_lines(analysis, verdict)).encode() and outline(run, index)
            Folds(SideBySide(verdict, analysis.log.store.tokenizer)).items()
    assert all(json.loads(native_line(exchange)) for exchange in analysis.edited_exchanges(fixed))


@pytest.mark.parametrize("seeds", [range(start, start + 40) for start in range(0, 120, 40)])
def test_damaged_requests(tmp_path, seeds):
    refused = 0
    for seed in seeds:
        try:
            use_in_every_way(tmp_path, damaged(seed))
        except prefixscope.InputError:
            refused += 1
    assert refused < len(seeds) / 2


@pytest.mark.parametrize("depth", [300, 900, 990])
def test_deep_nesting_inside_a_request_is_read_or_skipped(tmp_path, depth):
    nested = '{"a":' * depth + "1" + "}" * depth
    line = '{"model":"claude-sonnet-4-5","messages":[{"role":"assistant","content":[{"type":"tool_use","input":%s}]}]}'
    (tmp_path / "deep.jsonl").write_text("\n".join(line % value for value in ("{}", nested)))
    analysis = prefixscope.analyze(tmp_path / "deep.jsonl")
    assert len(analysis.verdicts) + len(analysis.log.skipped) == 2
    assert analysis.simulate(["--sort-keys"]).totals.requests == len(analysis.verdicts)


def test_a_tool_input_named_like_a_marker_stays_part_of_the_prompt(tmp_path):
    def request(arguments):
        said = {"type": "text", "text": "Setting it."} | MARK
        call = {"type": "tool_use", "id": "c", "name": "set", "input": arguments}
        return body(0) | {"messages": [*history(0), {"role": "assistant", "content": [said, call]}]}

    analysis = analyze(tmp_path, records([request({"id": 1} | MARK), request({"id": 1})]))
    calls = [call.prompt.history[-1].block.text for call in analysis.as_sent.calls]
    assert ["cache_control" in text for text in calls] == [True, False]
