"""Plant secrets and markup in every field of a log, and search every output."""

import html
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

import prefixscope
from prefixscope.whatif.plan import parse_plan
from tests.builders import MARK, body, clocked, prose, records, tool, write_log
from tests.reports.export.reading import exported, texts

SECRETS = [
    "sk-ant-api03-QZQZ1234567890abcdefgh",
    "qzqzmail@qzqzcorp.example",
    "/home/qzqzuser/x",
    r"C:\Users\Qzqzwin\x",
]
MARKUP = '"><script>xjxj</script> ![a](//b.example) ``` |\x1b[2J'
NAMES = ["acmecorp", MARKUP]


def system(text):
    return [{"type": "text", "text": f"{text}\n\n# Policy\n{prose(1500)}"} | MARK]


def edited_history(value, turn):
    request = body(turn)
    request["messages"][0]["content"][0]["text"] = f"{value} {turn} {value}"
    return request


FIELDS = {
    "line": lambda value, turn: body(turn, line=f"{value} at {turn} {value}"),
    "value itself": lambda value, turn: body(turn, line=f"Key: {value[:-9]}{'abc'[turn]}{value[-9:]}"),
    "far into a line": lambda value, turn: body(turn, line=f"{'word ' * 90}{value} {'x' * 20} {turn}"),
    "heading": lambda value, turn: body(turn, system=system(f"# {value}\n{prose(400)}\n# Next\nTurn: {turn}")),
    "label": lambda value, turn: body(turn, system=system(f"# Notes\n{value}: {turn}")),
    "tool name": lambda value, turn: body(turn, tools=[tool("find"), tool(value, f"Agents: {turn}\n{prose(99)}")]),
    "tool order": lambda value, turn: body(turn, tools=[tool("find"), tool(value)][:: (-1) ** turn]),
    "history": edited_history,
    "model": lambda value, turn: body(turn, model=f"{'m' * 36} {value}" if turn else value),
    "parameter": lambda value, turn: body(turn, tool_choice={"type": "tool", "name": f"{value} {turn}"}),
    "host": lambda value, turn: body(turn),
}


def outputs(tmp_path, field, value, redact):
    log = records([FIELDS[field](value, turn) for turn in range(3)], session=value, service=value)
    for turn, record in enumerate(log):
        host = f"acmecorp{turn}.example" if field == "host" else "api.anthropic.com"
        record["url"] = f"https://{host}/v1/messages?key={value}"
        record["response"] = {"diagnostics": {"cache_miss_reason": {"type": value}}}
    folder = tmp_path / "home" / "qzqzuser"
    folder.mkdir(parents=True)
    name = value if re.fullmatch(r"[\w@.-]+", value) else "log"
    path = write_log(folder / f"{name}.jsonl", [*log, {value: value}])
    analysis = prefixscope.analyze(path)
    page, *pictures = exported(analysis, tmp_path, ".md", redact=redact)
    return page, exported(analysis, tmp_path, ".html", redact=redact)[0], pictures


def searchable(page, web_page, pictures):
    """The sources, and the text as a reader sees it, since a picture has one element for each token."""
    read = ["".join(texts(picture)) for picture in pictures]
    return html.unescape("\n".join([page.replace("\\", ""), web_page, *pictures, *read])).lower()


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("secret", SECRETS)
def test_secrets_are_masked_by_default(tmp_path, field, secret):
    if field == "value itself" and "\\" in secret:
        secret += "\\some\\file"
    assert "qzq" not in searchable(*outputs(tmp_path, field, secret, redact=False))


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("name", NAMES)
def test_redaction_hides_text_and_names(tmp_path, field, name):
    found = searchable(*outputs(tmp_path, field, name, redact=True))
    assert not re.search("acme|xjxj|qzq|voucher|courier|persona|agents:", found)


class Elements(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.names, self.addresses = set(), set()
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.names.add(tag)
        self.addresses |= {value for name, value in attributes if name in ("src", "href") or name.startswith("on")}


@pytest.mark.parametrize("field", FIELDS)
def test_markup_stays_text(tmp_path, field):
    page, web_page, pictures = outputs(tmp_path, field, MARKUP, redact=False)
    rendered = MarkdownIt("gfm-like").render(page)
    assert "xjxj" in rendered
    for markup in (rendered, web_page, *pictures):
        elements = Elements(markup)
        assert not elements.names & {"script", "a"}
        assert elements.addresses <= {"out-card.svg", "out-curve.svg"}
        assert "\x1b" not in markup


def test_a_key_over_many_lines_is_masked_where_one_line_changes(tmp_path):
    def key(turn):
        return f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}\n\nQZQZ{turn}{'B' * 40}\n-----END PRIVATE KEY-----"

    analysis = prefixscope.analyze(write_log(tmp_path / "log", records([body(t, line=key(t)) for t in range(3)])))
    page, *pictures = exported(analysis, tmp_path, ".md")
    assert "qzq" not in searchable(page, "", pictures)


def test_redaction_reaches_the_plan_and_keeps_the_figures(tmp_path):
    analysis = prefixscope.analyze(write_log(tmp_path / "acme.jsonl", clocked()))
    edits = [
        "--move",
        "persona:system-end",
        "--edit",
        "persona:patient=>acme",
        "--tool-order",
        "refund,<unlisted-tools>",
    ]
    plan = parse_plan([*edits, "--split", "policy:3", "--mark", "before=policy.3"])
    plain, redacted = (exported(analysis, tmp_path, ".md", plan=plan, redact=redact) for redact in (False, True))
    assert not re.search("acme|persona|patient|refund|policy", searchable(redacted[0], "", redacted[1:]))
    figures = re.compile(r"\$[\d.]+\d|\d+%|\d+,\d{3}")
    assert figures.findall(plain[0]) == figures.findall(redacted[0])
    assert "claude-sonnet-4-5" in redacted[0]
