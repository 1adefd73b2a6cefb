import json
import runpy
import shutil

import pytest

from prefixscope import samples
from prefixscope.errors import InputError
from prefixscope.samples import SAMPLES, sample_path
from sample_sessions.generate import native_log


def requests(name):
    return [json.loads(line)["request"] for line in sample_path(name).read_bytes().splitlines()]


@pytest.mark.parametrize("name", SAMPLES)
def test_the_committed_log_is_current(name):
    path = sample_path(name)
    current = path.read_bytes() == native_log(path.with_suffix(".toml"))
    assert current, "run sample_sessions/generate.py"
    assert path.stat().st_size < 1_500_000


def test_every_scenario_in_the_folder_is_listed():
    assert {path.stem for path in sample_path("demo").parent.glob("*.toml")} == set(SAMPLES)


@pytest.mark.parametrize("name", ["Demo", "../README", ""])
def test_an_unknown_name_lists_the_samples(name):
    with pytest.raises(InputError, match="demo, shuffled-tools, healthy, incident, chinese"):
        sample_path(name)


def test_an_installed_package_uses_the_folder_inside_it(tmp_path):
    (tmp_path / "sample_sessions").mkdir()
    installed = runpy.run_path(shutil.copy(samples.__file__, tmp_path))
    assert installed["sample_path"]("demo") == tmp_path.resolve() / "sample_sessions" / "demo.jsonl"


@pytest.mark.parametrize(("name", "label"), [("demo", "Current time: "), ("chinese", "当前时间：")])
def test_only_the_clock_on_line_two_varies(name, label):
    texts = [request["system"][0]["text"].split("\n") for request in requests(name)]
    clocks = {lines.pop(1) for lines in texts}
    assert all(clock.startswith(label) for clock in clocks)
    assert len(clocks) == len(texts)
    assert all(lines == texts[0] for lines in texts)


def test_shuffled_tools_are_the_same_tools_in_a_new_order_each_time():
    orders = [tuple(tool["function"]["name"] for tool in request["tools"]) for request in requests("shuffled-tools")]
    assert len(set(orders)) == len(orders)
    assert len({frozenset(order) for order in orders}) == 1


def test_the_healthy_agent_has_twenty_turns_and_one_opening():
    sent = requests("healthy")
    assert [len(request["messages"]) for request in sent] == list(range(1, 40, 2))
    assert len({json.dumps([request["tools"], request["system"]]) for request in sent}) == 1
