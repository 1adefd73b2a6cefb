"""What a scenario plays. Its refusals are in test_scenario_errors.py."""

import json
import re
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest

from prefixscope.dialects.wire import from_body
from prefixscope.logs.scenario import looks_like_scenario, read_scenario
from prefixscope.samples import SAMPLES, sample_path

TALK = """
[tools.read]
description = "Read a file."
parameters = { path = "Which file.", lines = { type = "integer" } }
optional = ["lines"]
[tools.edit]
description = "Edit a file."
[tools.bash]
description = "Run a command."

[[conversations.fix]]
user = "Fix it."
reply = "Looking."
call = "read"
input = { path = "a.py" }
result = "x = 1"
[[conversations.fix]]
reply = "Fixed."
[[conversations.fix]]
user = "Thanks."
reply = "Welcome."
"""
MARKER = {"type": "ephemeral"}


def scenario(extra="", *, prompt="", model="claude-sonnet-4-5", system="Be brief."):
    return f'version = 1\n{extra}\n[prompt]\nmodel = "{model}"\n{prompt}\n[sections]\nfirst = "{system}"\n{TALK}'


def play(text):
    return list(read_scenario(text.encode(), "s.toml"))


def bodies(text):
    return [from_body(exchange.body) for exchange in play(text)]


def systems(text):
    return [body["system"][0]["text"] for body in bodies(text)]


def tool_names(text):
    return [tuple(tool["name"] for tool in body["tools"]) for body in bodies(text)]


def values(variable, traffic="sessions = 2, session_gap = '1h'"):
    return systems(scenario(f"variables.v = {variable}\ntraffic = {{ {traffic} }}", system="<{{v}}>"))


def test_an_anthropic_request():
    exchange = play(scenario())[1]
    body = from_body(exchange.body)
    call = body["messages"][1]["content"][1]["id"]
    assert (exchange.url, exchange.session) == ("https://api.anthropic.com/v1/messages", "fix-1")
    assert (exchange.usage, exchange.response, exchange.ttft_ms, exchange.duration_ms) == (None,) * 4
    assert body["system"] == [{"type": "text", "text": "Be brief.", "cache_control": MARKER}]
    assert body["tools"][0]["input_schema"] == {
        "type": "object",
        "properties": {"path": {"type": "string", "description": "Which file."}, "lines": {"type": "integer"}},
        "required": ["path"],
    }
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "user"]
    assert [block for message in body["messages"] for block in message["content"]] == [
        {"type": "text", "text": "Fix it."},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": call, "name": "read", "input": {"path": "a.py"}},
        {"type": "tool_result", "tool_use_id": call, "content": "x = 1", "cache_control": MARKER},
    ]


def test_an_openai_request():
    exchange = play(scenario(model="gpt-5"))[2]
    body = from_body(exchange.body)
    [call] = body["messages"][2]["tool_calls"]
    assert exchange.url == "https://api.openai.com/v1/chat/completions"
    assert body["tools"][0]["function"]["parameters"]["required"] == ["path"]
    assert call["function"] == {"name": "read", "arguments": '{"path":"a.py"}'}
    assert body["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Fix it."},
        {"role": "assistant", "content": "Looking.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "x = 1"},
        {"role": "assistant", "content": "Fixed."},
        {"role": "user", "content": "Thanks."},
    ]


@pytest.mark.parametrize(("model", "api"), [("deepseek-chat", "anthropic"), ("claude-sonnet-4-5", "openai")])
def test_the_api_can_be_chosen_and_no_url_is_guessed(model, api):
    exchange = play(scenario(model=model, prompt=f'api = "{api}"'))[0]
    assert ("system" in exchange.body) == (api == "anthropic")
    assert exchange.url is None


def test_markers_split_the_system_text_and_carry_the_lifetime():
    text = scenario(prompt='markers = ["tools", "after=first"]\nlifetime = "1h"')
    body = bodies(text.replace("[tools.read]", 'empty = ""\nsecond = "Two"\nthird = "Three"\n[tools.read]'))[0]
    hour = MARKER | {"ttl": "1h"}
    assert [tool.get("cache_control") for tool in body["tools"]] == [None, None, hour]
    assert body["system"] == [
        {"type": "text", "text": "Be brief.", "cache_control": hour},
        {"type": "text", "text": "Two\n\nThree"},
    ]
    assert "cache_control" not in json.dumps(body["messages"])


def test_a_clock_crosses_midnight_in_the_zone_of_the_start():
    traffic = "start = 2026-04-17T23:59:00+08:00, turn_gap = '40s', tool_gap = '40s'"
    assert values('{ clock = "%d日 %H:%M %z" }', traffic) == ["<17日 23:59 +0800>"] * 2 + ["<18日 00:00 +0800>"]


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        ('"x"', "x x x x x x"),
        ('{ cycle = ["a", "b"] }', "a b a b a b"),
        ('{ per = "turn", cycle = ["a", "b"] }', "a b a a b a"),
        ('{ per = "session", cycle = ["a", "b"] }', "a a a b b b"),
        ('{ per = "session", clock = "%H:%M:%S" }', "09:00:00 " * 3 + "10:00:00 " * 3),
    ],
)
def test_when_a_variable_changes(variable, expected):
    assert values(variable) == [f"<{value}>" for value in expected.split()]


def test_drawn_values_follow_the_seed():
    drawn = values("{ digits = 6 }")
    assert all(re.fullmatch(r"<\d{6}>", value) for value in drawn)
    assert len(set(drawn)) == 6
    assert drawn == values("{ digits = 6 }") != values("{ digits = 6 }", "sessions = 2, seed = 1")
    assert set(values('{ random = ["a", "b", "c"] }', "sessions = 9")) == {"<a>", "<b>", "<c>"}


def test_three_toggles_make_eight_openings():
    toggles = "\n".join(f'variables.{name} = {{ per = "session", toggle = "{name}" }}' for name in "abc")
    assert len(set(systems(scenario(f"{toggles}\ntraffic.sessions = 40", system="-{{a}}{{b}}{{c}}")))) == 8


@pytest.mark.parametrize(
    ("template", "expected"),
    [("a }} b", "a }} b"), ("{{v}} {{ open", "{{w}} {{ open"), ("{{v}}}", "{{w}}}"), ("[{{w}}]", "[]")],
)
def test_stray_braces_are_text_and_values_are_not_scanned_again(template, expected):
    assert systems(scenario('variables = { v = "{{w}}", w = "", unused = {} }', system=template))[0] == expected


def test_variables_reach_tools_and_the_model():
    text = scenario('variables.v = { cycle = ["haiku", "opus"] }', model="claude-{{v}}")
    sent = bodies(text.replace("Edit a file.", "Ask {{v}}.").replace("Which file.", "For {{v}}."))
    assert [body["model"] for body in sent] == ["claude-haiku", "claude-opus", "claude-haiku"]
    assert sent[1]["tools"][1]["description"] == "Ask opus."
    assert sent[1]["tools"][0]["input_schema"]["properties"]["path"]["description"] == "For opus."


def test_history_keeps_the_value_that_was_first_sent():
    sent = bodies(scenario("variables.v = { digits = 9 }").replace("Fix it.", "Fix {{v}}."))
    assert len({body["messages"][0]["content"][0]["text"] for body in sent}) == 1


def test_tools_are_shuffled_for_each_session_until_an_order_is_given():
    traffic = "traffic = { sessions = 8, session_gap = '1h' }"
    shuffled = tool_names(scenario(traffic, prompt='shuffle_tools = "session"'))
    assert shuffled[::3] == shuffled[1::3] == shuffled[2::3]
    assert len(set(shuffled)) > 2
    fixed = scenario(traffic, prompt='shuffle_tools = "session"\ntool_order = ["read", "<unlisted-tools>"]')
    assert set(tool_names(fixed)) == {("read", "bash", "edit")}


def test_a_change_from_a_request_on():
    extra = """
    variables.mood = "calm"
    traffic = { sessions = 2, session_gap = "1h" }
    changes = [{ from_request = 3, variables.mood = "kind" }]
    """
    assert systems(scenario(extra, system="{{mood}}")) == ["calm"] * 2 + ["kind"] * 4


def test_tools_for_each_phase_of_every_session():
    extra = """
    traffic = { sessions = 2, session_gap = "1h" }
    changes = [{ from_turn = 2, tools = ["read", "edit"] }, { from_turn = 3, tools = ["bash"] }]
    """
    assert tool_names(scenario(extra, prompt='tools = ["read"]')) == [("read",), ("read", "edit"), ("bash",)] * 2


def test_sessions_overlap_and_come_out_in_order_of_time():
    exchanges = play(scenario("traffic = { sessions = 5, session_gap = '1s-5s' }"))
    times = [exchange.time for exchange in exchanges]
    assert times == sorted(times)
    assert sum(a.session != b.session for a, b in pairwise(exchanges)) > 5


def test_gaps_count_from_the_end_of_the_reply():
    traffic = "traffic = { start = 2026-01-01T00:00:00, tool_gap = '2s', ttft = '400ms', duration = '3s' }"
    exchanges = play(scenario(traffic) + 'wait = "1.5h"')
    start = datetime.fromisoformat("2026-01-01T00:00:00Z").timestamp()
    assert [exchange.time - start for exchange in exchanges] == [0, 5, 5408]
    assert (exchanges[0].ttft_ms, exchanges[0].duration_ms) == (400, 3000)


@pytest.mark.parametrize("fork", [False, True])
def test_a_subagent_runs_between_two_turns_with_its_own_opening(fork):
    extra = 'variables.role = "lead"\nchanges = [{ conversation = "scout", variables.role = "scout" }]'
    text = scenario(extra, system="{{role}}", model="gpt-5")
    text = text.replace('call = "read"', f'call = "read"\nsubagent = "scout"\nfork = {json.dumps(fork)}')
    text += '[[conversations.scout]]\nuser = "Find it."\nreply = "Found."'
    assert [exchange.session for exchange in play(text)] == ["fix-1", "fix-1/scout-1", "fix-1", "fix-1"]
    _, child, parent, _ = ([message["content"] for message in body["messages"]] for body in bodies(text))
    assert child == (["scout", "Fix it.", "Find it."] if fork else ["scout", "Find it."])
    assert parent == ["lead", "Fix it.", "Looking.", "x = 1"]


def test_a_sliding_window_opens_with_the_user_and_keeps_calls_with_their_results():
    sent = bodies(scenario("traffic.turns = 5", model="gpt-5", prompt="max_history = 1"))
    assert [[message["content"] for message in body["messages"][1:]] for body in sent[2:]] == [
        ["Fix it.", "Fixed.", "Thanks."],
        ["Thanks.", "Welcome.", "Fix it."],
        ["Fix it.", "Looking.", "x = 1"],
    ]


@pytest.mark.parametrize(("rewrite", "expected"), [("false", "44477"), ("true", "45678")])
def test_a_summary_is_frozen_unless_it_is_rewritten(rewrite, expected):
    extra = f"traffic.turns = 8\nvariables.n = {{ per = 'turn', cycle = {list('12345678')} }}"
    prompt = f'max_history = 2\ntrim_to = 0\nsummary = "{{{{n}}}}"\nrewrite_summary = {rewrite}'
    text = scenario(extra, model="gpt-5", prompt=prompt)
    assert "".join(body["messages"][1]["content"] for body in bodies(text)[3:]) == expected
    assert [number for number, exchange in enumerate(play(text), 1) if exchange.compacted] == [4, 7]


def test_a_base_is_overridden_entry_by_entry():
    sent = bodies('version = 1\nbase = "demo"\nvariables.time = { clock = "%A" }\ntraffic.sessions = 1')
    demo = bodies(sample_path("demo").with_suffix(".toml").read_text("utf-8"))[0]
    assert {body["system"][0]["text"].split("\n")[1] for body in sent} == {"Current time: Friday"}
    assert (sent[0]["tools"], sent[0]["messages"]) == (demo["tools"], demo["messages"])


def test_a_file_saved_on_windows_gives_the_same_requests():
    text = scenario().replace('"Be brief."', '"""\nOne\nTwo\n"""')
    assert bodies("\ufeff" + text.replace("\n", "\r\n")) == bodies(text)


def test_the_examples_in_the_manual_play():
    manual = (Path(__file__).parents[2] / "docs" / "scenarios.md").read_text("utf-8")
    examples = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert len(examples) >= 3
    assert all(play(example) for example in examples)


@pytest.mark.parametrize(
    "head",
    [
        *(pytest.param(sample_path(name).with_suffix(".toml").read_bytes()[:512], id=name) for name in SAMPLES),
        b"\xef\xbb\xbfversion = 1\r\n",
        b"# mine\nverison = 1\n[prompt]\nmodel = oops",
        b"[[conversations.a]]\n",
        b'base = "demo"',
    ],
)
def test_recognised(head):
    assert looks_like_scenario(head)


@pytest.mark.parametrize(
    "head",
    [
        b"",
        b'{"text": "x"}\nversion = 1\n',
        b'[\n{"a": 1}]',
        b"version: 1\n",
        b'[project]\nversion = "0.1.0"\n',
        b"\0\n[tools]",
    ],
)
def test_not_recognised(head):
    assert not looks_like_scenario(head)
