import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefixscope.errors import InputError
from prefixscope.prompts.tool_order import UNLISTED, order_tools


def ordered(names, *args, **kwargs):
    return [names[index] for index in order_tools(names, *args, **kwargs)]


def test_listed_tools_take_their_places_and_the_rest_go_sorted_at_the_marker():
    assert ordered(["web", "bash", "read", "edit"], ["read", UNLISTED, "bash"]) == ["read", "edit", "web", "bash"]


def test_names_sort_by_utf16_code_unit():
    assert ordered(["\uffff", "a", "😀", "_", "\ud800", "Z"]) == ["Z", "_", "a", "\ud800", "😀", "\uffff"]


def test_tools_that_share_a_name_keep_their_order():
    assert order_tools(["b", "a", "b", "a"], ["b", UNLISTED]) == [0, 2, 1, 3]


def test_a_known_tool_that_this_request_hides_is_skipped():
    assert ordered(["a", "c"], ["b", "c", UNLISTED], known=["a", "b", "c"]) == ["c", "a"]


@pytest.mark.parametrize(
    ("names", "order", "message"),
    [
        (["a"], [], "must contain <unlisted-tools>"),
        (["a"], ["a"], "must contain <unlisted-tools>"),
        (["a"], ["a", UNLISTED, "a"], "repeats 'a'"),
        (["a"], [UNLISTED, UNLISTED], "repeats '<unlisted-tools>'"),
        (["read", "bash"], ["raed", UNLISTED], "unknown tools: 'raed'; the known ones are 'bash', 'read'"),
        ([UNLISTED], None, "no tool may be named"),
        ([UNLISTED], [UNLISTED], "no tool may be named"),
    ],
)
def test_refusals(names, order, message):
    with pytest.raises(InputError, match=message):
        order_tools(names, order)


@given(st.lists(st.text(max_size=3), unique=True), st.randoms())
def test_the_result_keeps_every_tool_and_ignores_the_order_of_arrival(names, random):
    order = [*names[:2], UNLISTED, *names[2:3]]
    result = ordered(random.sample(names, len(names)), order)
    assert result == ordered(names, order)
    assert sorted(result) == sorted(names)
