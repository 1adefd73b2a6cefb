import json
from itertools import product

from click.testing import CliRunner
from markdown_it import MarkdownIt

from prefixscope.cli import main
from prefixscope.reports.inventory import inventory
from prefixscope.reports.inventory_page import inventory_lines
from tests.builders import MARK, analyze, body, clocked, conversation, prose, records, tool, write_log

SWITCHES = ("Beta features are enabled.", "The customer is a premium member.", "Answer in French when asked.")


def page(analysis, full=False):
    return "\n".join(inventory_lines(analysis, full))


def system(text):
    return [{"type": "text", "text": text} | MARK]


def test_each_section_has_its_content_tokens_and_effect(tmp_path):
    analysis = analyze(tmp_path, clocked())
    [prompt] = inventory(analysis)
    sections = {section.name: section for section in prompt.sections}

    assert list(sections) == ["tools", "persona", "time", "policy"]
    assert [section.behind for section in sections.values()] == [None, None, None, "time"]
    assert sections["time"].findings[0].wasted_tokens == analysis.wasted_tokens
    assert 1_500 < sections["policy"].tokens[0] < 2_000
    text = page(analysis)
    assert "You are a patient support agent." in text
    assert "**5 distinct openings**" in text
    assert text.count("**Cache effect.**") == 5


def test_three_switches_make_eight_openings(tmp_path):
    log = []
    for number, states in enumerate([*product((True, False), repeat=3)] * 2):
        lines = "".join(f"{line}\n" for line, on in zip(SWITCHES, states, strict=True) if on)
        request = body(0, f"s{number}", system=system(f"You are an agent.\n{lines}\n# Policy\n{prose(1200)}"))
        log.append({"session": f"s{number}", "request": request})
    analysis = analyze(tmp_path, log)
    [prompt] = inventory(analysis)

    assert prompt.openings == 8
    assert [section.forms for section in prompt.multipliers] == [2, 2, 2]
    assert page(analysis).count("(on or off)") == 3


def test_another_agents_prompt_is_listed_apart(tmp_path):
    titles = records([body(0, f"t{n}", system=system("Write a title."), tools=[]) for n in range(3)], session="t")
    prompts = inventory(analyze(tmp_path, conversation() + titles))
    assert [(len(prompt.calls), prompt.openings, prompt.multipliers) for prompt in prompts] == [(5, 1, []), (3, 1, [])]


def test_context_in_messages_is_a_section(tmp_path):
    log = conversation(3)
    for record in log:
        record["request"]["messages"][0]["content"][0]["text"] += "\n<reminder>Be brief.</reminder>"
    section = inventory(analyze(tmp_path, log))[0].sections[-1]
    assert (section.name, section.in_messages, section.versions.total()) == ("reminder", True, 1)


def test_log_text_stays_text_and_keys_are_masked(tmp_path):
    odd = "a|b `x` <img src=x> [l](http://e.example) **b** \\| \x1b[31m"
    key = "sk-ant-" + "a1B2" * 8
    log = [
        body(turn, model=odd, tools=[tool(odd), tool(f"{odd}{turn}")], system=system(f"````\n{odd}\nKey: {key}{turn}"))
        for turn in range(3)
    ]
    text = page(analyze(tmp_path, log), full=True)
    html = MarkdownIt("gfm-like", {"linkify": False}).render(text)

    assert all(part not in html for part in ("<img", "<a ", "<strong>b<", "\x1b", key))
    assert "<td><code>a|b `x` &lt;img src=x&gt;" in html


def test_long_sections_are_cut_unless_asked_for(tmp_path):
    path = str(write_log(tmp_path / "log.jsonl", conversation(2)))
    last_line = prose(1500, "policy").splitlines()[-1]
    brief, full = (CliRunner().invoke(main, ["inventory", path, *flags]) for flags in ([], ["--full"]))
    assert (brief.exit_code, last_line in brief.stdout, last_line in full.stdout) == (0, False, True)
    assert json.dumps("note") in full.stdout
