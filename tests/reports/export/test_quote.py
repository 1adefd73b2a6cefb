import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from prefixscope.prompts.tokens import O200k
from prefixscope.reports.export.quote import PADDING, Role, quote


def quoted(shared, before, after, redact=False):
    return quote(shared + before, shared + after, len(shared), O200k(), redact)


def first(line):
    return next((token.text for token in line.tokens if token.role is Role.FIRST), None)


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (" brief", "  brief", ("·brief", "·")),
        ("\n", "\r\n", ("↵", "←↵")),
        (" brief", "\tbrief", ("·brief", "→")),
        ("", "\u200b", (None, "<U+200B>")),
        (" brief", "\u00a0brief", ("·brief", "<U+00A0>")),
        (" brief", " kind", (" brief", " kind")),
    ],
)
def test_whitespace_is_drawn_when_it_is_the_difference(before, after, shown):
    found = quoted("Be", before, after)
    assert (first(found.before), first(found.after)) == shown


def test_only_the_divergent_line_is_quoted():
    found = quoted("Above\nCount:", " one\nBelow", " two\nBelow")
    assert [token.text for token in found.after.tokens] == ["Count", ":", " two"]


def test_a_break_deep_in_a_long_line_stays_in_view():
    found = quoted("word " * 5_000 + "is", " one" + " more" * 5_000, " two" + " more" * 5_000)
    assert (first(found.after), found.cut, found.after.cut) == (" two", True, True)


def test_redaction_hides_even_the_length_of_words():
    found = quoted("A tremendous", " cat", " elephant", redact=True)
    assert {token.text for token in found.before.tokens + found.after.tokens} == {"   "}


@given(*[st.text("ab 1.\n\t时间😀\u0301\u200d\x1b", max_size=120)] * 3)
def test_lines_fit_the_card(shared, before, after):
    for line in quoted(shared, before, after)[:2]:
        assert sum(cell_len(token.text) + PADDING for token in line.tokens) <= 72
