"""The proof on a real server. It takes a few minutes, and downloads the model's tokenizer."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from prefixscope.cli import main
from tests.llama_server import llama_server

INCIDENT = Path(__file__).parents[3] / "benchmarks" / "clock-incident.toml"
OPTIONS = ["--rules", "llama.cpp", "--tokenizer", "HuggingFaceTB/SmolLM2-135M-Instruct", "--json"]


def run(command, *arguments):
    result = CliRunner().invoke(main, [command, str(INCIDENT), *OPTIONS, *arguments])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def gain(before, after):
    return after["hit_rate"] - before["hit_rate"]


def test_the_measured_gain_is_within_two_points_of_the_predicted_gain(tmp_path):
    settings = tmp_path / "settings.toml"
    settings.write_text('[rules."llama.cpp"]\ncaches_reply = "never"\n', encoding="utf-8")
    with llama_server("-t", "1") as address:
        predicted = run("simulate", "--best")
        without_replies = run("simulate", "--best", "--settings", str(settings))
        before = run("replay", "--to", address)
    with llama_server("-t", "1") as address:
        after = run("replay", "--to", address, "--best")

    assert after["plan"] == predicted["plan"]
    measured = gain(before["summary"]["measured"], after["summary"]["measured"])
    assert measured > 0.5
    assert measured == pytest.approx(gain(predicted["before"], predicted["after"]), abs=0.02)
    # The server did not write the replies in a replayed history, and that accounts for the gap.
    assert measured == pytest.approx(gain(without_replies["before"], without_replies["after"]), abs=0.005)
    for request in before["requests"] + after["requests"]:
        assert request["predicted"]["read"] == pytest.approx(request["measured"]["read"], abs=4)
