import pytest

from prefixscope.whatif.outline import RowKind, outline, section_text
from tests.builders import MARK, analyze, body, causes, clock, clocked, prose, records, system_text

POLICY = prose(1500, "policy")


def with_systems(tmp_path, texts, sessions=False):
    bodies = [
        body(0 if sessions else at, f"s{at}" if sessions else "a", system=[{"type": "text", "text": text} | MARK])
        for at, text in enumerate(texts)
    ]
    log = records(bodies)
    return analyze(tmp_path, [record | {"session": f"s{at}" if sessions else "a"} for at, record in enumerate(log)])


def names(analysis, index=-1):
    rows = outline(analysis.as_sent, index % len(analysis.verdicts))
    return ["+".join(row.names) for row in rows if row.kind is RowKind.SECTION]


def text_of(analysis, name, index=-1):
    return section_text(analysis.log.requests[index].prompt, name)


def test_headings_and_a_clock_make_short_names(tmp_path):
    analysis = analyze(tmp_path, clocked())
    assert names(analysis) == ["tools", "persona", "time", "policy"]
    assert text_of(analysis, "time") == clock(4) + "\n"


@pytest.mark.parametrize(
    ("template", "name", "value"),
    [
        ("You are a bot. It is now 14:0{}. Be kind.\n", "time", "It is now 14:03. "),
        ("你是客服。当前时间：2026年4月1日 14:0{}。请保持礼貌。\n", "time", "当前时间：2026年4月1日 14:03。"),
        ("You are a bot.\nRequest id: r-{}00\nBe kind.\n", "request-id", "Request id: r-300\n"),
        ("You are a bot.\nYou are helping customer C-{}.\n", "customer", "You are helping customer C-3.\n"),
        ("You are a bot.\n<now>\n2026-04-0{}\n</now>\n", "time", "<now>\n2026-04-03\n</now>\n"),
        ("You are a bot.\n[2026-04-01T10:00:0{}Z]\n", "time", "[2026-04-01T10:00:03Z]\n"),
    ],
)
def test_a_varying_sentence_is_a_section_even_mid_paragraph(tmp_path, template, name, value):
    analysis = with_systems(tmp_path, [template.format(at) + POLICY for at in range(4)])
    assert text_of(analysis, name) == value
    assert (causes(analysis), analysis.findings[0].section) == (["volatile_value"], name)
    assert analysis.simulate(["--move", f"{name}:turn"]).totals.hit_rate > 0.65


def test_neighbouring_values_are_separate_sections(tmp_path):
    texts = [system_text(f"{clock(at)}\nPlan: tier {at % 2}\nLocale: l{at}") for at in range(5)]
    assert names(with_systems(tmp_path, texts)) == ["tools", "persona", "time", "plan", "locale", "policy"]


def test_three_on_off_lines_are_three_sections(tmp_path):
    order = (0, 7, 2, 5, 1, 4, 3, 6)
    lines = ["Voice mode is enabled.", "Gift cards can be issued.", "Beta shipping applies here."]
    texts = [system_text("\n".join(line for bit, line in enumerate(lines) if at >> bit & 1)) for at in order]
    analysis = with_systems(tmp_path, texts, sessions=True)
    assert len(analysis.log.sectioner.varying) == 3
    assert len(names(analysis, 0)) == 6  # also where they are switched off


def test_retrieved_text_that_fills_most_of_the_prompt_is_one_section(tmp_path):
    texts = [
        f"You are a bot.\n{prose(200)}\n<documents>\n{prose(1500, at + 1)}\n</documents>\nBe brief." for at in range(4)
    ]
    analysis = with_systems(tmp_path, texts)
    assert analysis.log.sectioner.varying == {"documents"}
    assert causes(analysis) == ["volatile_value"]


def test_one_edit_is_no_varying_section(tmp_path):
    analysis = with_systems(tmp_path, [system_text(persona="patient" if at < 3 else "kind") for at in range(5)])
    assert (causes(analysis, 3), analysis.findings[0].section, analysis.log.sectioner.varying) == (
        ["system_edited"],
        "persona",
        set(),
    )


def test_dates_folders_and_git_status_may_vary(tmp_path):
    env = "<env>\nWorking directory: /srv/app\nToday's date: 5/29/2025\n</env>"
    text = f"You are a bot.\n{env}\n{POLICY}\n\ngitStatus: clean\n"
    rows = outline(with_systems(tmp_path, [text] * 2).as_sent, 1)
    assert [row.names[0] for row in rows if row.may_vary and not row.varies] == ["cwd", "time", "git-status"]


def test_a_long_prompt_has_few_rows_and_repeated_tags_and_code_do_not_split(tmp_path):
    examples = "<example>\n# not a heading\n</example>\n" * 12 + "```\n# nor this\n```\n"
    text = "You are a bot.\n" + "".join(f"# Topic {word}\n{prose(50, word)}\n{examples}" for word in "bcdefghjklmnpqr")
    analysis = with_systems(tmp_path, [text] * 2)
    assert len(analysis.log.sectioner.names) == 17
    assert len(names(analysis)) == 3
    assert len(outline(analysis.as_sent, 1, analysis.log.sectioner.names.keys() - {"tools"})) > 17


def test_a_credential_never_names_a_section(tmp_path):
    analysis = with_systems(tmp_path, [f"# sk-ant-api03-A1b2C3d4E5f6G7h8J9k0\n{POLICY}"] * 2)
    assert not any("a1" in name for name in analysis.log.sectioner.names)


def test_on_off_lines_that_end_the_text_blame_no_neighbour_and_take_one_marker(tmp_path):
    lines = ["Member: returns are free.", "Mobile: keep it short."]
    switched = [[line for bit, line in enumerate(lines) if at >> bit & 1] for at in (0, 3, 1, 2, 0, 3)]
    analysis = with_systems(
        tmp_path, ["\n".join([POLICY, "Apply these notes.", *on]) for on in switched], sessions=True
    )
    assert {finding.section for finding in analysis.findings} == {"member", "mobile"}
    assert all(call.read > 1_500 for call in analysis.simulate(["--mark", "before=member"]).calls[2:])


def test_two_sessions_are_enough_to_see_a_labelled_value(tmp_path):
    log = [{"session": name, "request": body(turn, name, f"Visitor: {name}17")} for name in "ab" for turn in range(2)]
    assert analyze(tmp_path, log).findings[0].fix == ("--move", "visitor:turn")
