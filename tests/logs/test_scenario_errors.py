"""A faulty scenario gets one line that names the file, the place and the cause."""

import random
import re

import pytest

from prefixscope.errors import InputError
from prefixscope.logs.scenario import limits, read_scenario

GOOD = '''version = 1
[prompt]
model = "claude-sonnet-4-5"
tool_order = ["read", "<unlisted-tools>"]
markers = ["after=persona"]
max_history = 2
summary = "So far"
[variables]
name = "Ada"
time = { clock = "%H:%M" }
later = {}
[sections]
persona = """
You are {{name}}. # not a comment
[not.a.table]
It is {{time}}.
"""
[tools.read]
description = "Read a file."
parameters.path = "Which file."
[[conversations.a]]
user = "Hello"
call = "read"
input = { path = "x" }
result = "text"
[[conversations.a]]
reply = "Done"
[[changes]]
from_turn = 2
tools = [
  "read",
]
[traffic]
turns = 5
turn_gap = "10s"
start = 2026-04-17T09:00:00Z
'''


def refusal(data):
    with pytest.raises(InputError) as caught:
        list(read_scenario(data if isinstance(data, bytes) else data.encode(), "s.toml"))
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "", "s.toml: version: a scenario must start with `version = 1`"),
        ("version = 1", "version = 2", "s.toml:1: version: "),
        ("version = 1", 'version = 1\nbase = "../x"', "s.toml:2: base: unknown sample '../x'; the known ones are demo"),
        ("[traffic]", "[trafic]", "s.toml:33: trafic: unknown key 'trafic'; the known ones are version, base, prompt"),
        ("turns = 5", "turn = 5", "s.toml:34: traffic.turn: unknown key 'turn'"),
        ("turns = 5", "turns = ", "s.toml:34: not valid TOML"),
        ("turns = 5", "turns = 0", "s.toml:34: traffic.turns: expected `int` >= 1"),
        ('"10s"', "10", 's.toml:35: traffic.turn_gap: expected a time such as "90s"'),
        ('"10s"', '"99d"', "s.toml:35: traffic.turn_gap: a time may be at most 30 days"),
        ("2026-04", "9999-04", "s.toml:36: traffic.start: expected a year"),
        ('model = "claude-sonnet-4-5"', "", "s.toml:2: prompt: `model` is missing"),
        ("max_history = 2", 'lifetime = "2h"', "s.toml:6: prompt.lifetime: expected one of '1h', '5m'"),
        ("max_history = 2", "", "s.toml:7: prompt.summary: needs `max_history`"),
        ("after=persona", "after=policy", "s.toml:5: prompt.markers: unknown marker 'after=policy'"),
        ("{{time}}", "{{tme}}", "s.toml:16: sections.persona: unknown variable 'tme'; the known ones are name, time"),
        ("{{time}}", "{{later}}", "s.toml:16: sections.persona: variable 'later' has no value"),
        ("Which file.", "{{x}}", "s.toml:20: tools.read.parameters.path: unknown variable 'x'"),
        ("later = {}", "Later = {}", "s.toml:11: variables.Later: malformed variable name"),
        ("later = {}", 'later = { per = "turn" }', "s.toml:11: variables.later: give exactly one of clock"),
        ("%H:%M", "%-d", "s.toml:10: variables.time.clock: unknown clock code '%-'"),
        ('["read", "<', '["raed", "<', "s.toml:4: prompt.tool_order: the tool order names unknown tools: 'raed'"),
        ('  "read",', '  "raed",', "s.toml:31: changes[1].tools: unknown tool 'raed'; the known ones are read"),
        ('  "read",', '  "read", "read"', "s.toml:30: changes[1].tools: 'read' is listed twice"),
        ('call = "read"', 'call = "raed"', "s.toml:23: conversations.a[1].call: unknown tool 'raed'"),
        ("[tools.read]", '[tools."<unlisted-tools>"]', "s.toml:18: tools.<unlisted-tools>: this name is reserved"),
        ('result = "text"', "", "s.toml:23: conversations.a[1].call: needs `result`"),
        ('user = "Hello"', "", "s.toml:21: conversations.a[1]: a turn needs `user`"),
        ('user = "Hello"', 'user = " "', "s.toml:22: conversations.a[1].user: is empty"),
        ('reply = "Done"', "", "s.toml:26: conversations.a[2]: a turn needs `reply` or `call`"),
        ('"Done"', '"Done"\nsubagent = "a"', "s.toml:28: conversations.a[2].subagent: a sub-agent cannot start"),
        ("from_turn = 2", 'variables.nme = "x"', "s.toml:29: changes[1].variables.nme: unknown variable 'nme'"),
        ('path = "x"', "path = nan", "s.toml:24: conversations.a[1].input.path: a number must be finite"),
    ],
)
def test_the_place_and_cause_are_named(old, new, message):
    assert GOOD.count(old) == 1
    text = GOOD.replace(old, new)
    assert refusal(text).startswith(message)
    assert refusal(text.replace("\n", "\r\n")).startswith(message)


@pytest.mark.parametrize(
    "reference", ["{{}}", "{{ time }}", "{{Time}}", "{{a.b}}", "{{{time}}}", "{{ x {{time}}", "{{time\n}}"]
)
def test_a_malformed_reference(reference):
    assert refusal(GOOD.replace("{{time}}", reference)).startswith("s.toml:16: sections.persona: malformed reference")


def test_a_fault_in_the_base_names_the_base():
    message = refusal('version = 1\nbase = "demo"\nvariables.time = {}')
    assert re.match(r"demo\.toml:\d+: sections\.persona: variable 'time' has no value", message)


def test_another_encoding():
    assert refusal(GOOD.replace("Ada", "Zoë").encode("cp1252")) == "s.toml:9: a scenario must be saved as UTF-8"


def test_control_characters_in_a_key_are_drawn():
    assert refusal(GOOD + '"\\u001b[2J\\n" = 1').isprintable()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "#" * limits.MAX_FILE_BYTES, "at most 1,000,000 bytes"),
        (GOOD + "a = " + "[" * 100_000, "nested at most 32"),
        (GOOD + "a = " + "[" * 40 + "]" * 40, "nested at most 32"),
        (GOOD + "a." * 100_000 + "a = 1", "nested at most 32"),
        (GOOD + "seed = 0x" + "f" * 10_000, "64 bits"),
        (GOOD + "sessions = 1001", "at most 5,000 requests"),
        (GOOD + "[[changes]]\n" * 100, "at most 100 changes"),
        (GOOD + "".join(f"[tools.t{n}]\n" for n in range(500)), "at most 500 entries"),
        (GOOD.replace("Ada", "x" * 100_000).replace("{{name}}", "{{name}}" * 5_000), "200,000,000 characters"),
    ],
    ids=lambda value: value[-24:],
)
def test_limits(text, message):
    assert message in refusal(text)


@pytest.mark.parametrize("unit", limits.MAX_TOTALS)
def test_totals_are_counted_over_all_requests(monkeypatch, unit):
    monkeypatch.setitem(limits.MAX_TOTALS, unit, 5)
    assert f"s.toml:33: traffic: a scenario may make at most 5 {unit}" in refusal(GOOD)


def test_damaged_files_play_or_raise_input_error():
    rng = random.Random(1)
    values = [
        '""',
        "0",
        "-1",
        "1.5",
        "true",
        "[]",
        "[[]]",
        "[{}]",
        "{}",
        '["a"]',
        '"a"',
        '"{{"',
        "12:00:00",
        "2026-01-01",
    ]
    keys = [
        "base",
        "per",
        "cycle",
        "digits",
        "sections",
        "trim_to",
        "subagent",
        "fork",
        "wait",
        "optional",
        "variables",
    ]
    outcomes = set()
    for _ in range(600):
        lines = GOOD.split("\n")
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(lines))
            line, cut = lines[at], rng.randrange(30)
            lines[at] = rng.choice(
                [
                    "",
                    rng.choice(lines),
                    f"{line.partition('=')[0]}= {rng.choice(values)}",
                    f"{line}\n{rng.choice(keys)} = {rng.choice(values)}",
                    line[:cut] + rng.choice("\"'[]{}#.\\%\0é") + line[cut + 1 :],
                ]
            )
        try:
            outcomes.add(bool(list(read_scenario("\n".join(lines).encode(), "s.toml"))))
        except InputError as error:
            assert re.fullmatch(r"s\.toml(:\d+)?: .+", str(error))
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
