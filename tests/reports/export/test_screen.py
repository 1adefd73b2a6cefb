import functools
import struct
from xml.etree import ElementTree

import pytest
import resvg_py
from rich.segment import Segment
from rich.style import Style

from prefixscope.errors import InputError
from prefixscope.reports.export import save_screen
from tests.reports.export.reading import SVG, texts


def saved(tmp_path, *lines, name="screen.svg"):
    rows = [[Segment(line)] if isinstance(line, str) else line for line in lines]
    save_screen(rows, tmp_path / name, dark=True, inputs=[])
    return (tmp_path / name).read_bytes()


def test_columns_line_up_after_wide_and_joined_characters(tmp_path):
    lines = ["abcdef |", "你好吗 |", "😀👨‍👩‍👧e\u0301x |", "██──⠿░ |", "ab张三 |"]
    root = ElementTree.fromstring(
        saved(tmp_path, *([Segment(line[:-1]), Segment("|", Style(bold=True))] for line in lines))
    )
    bars = [text.get("x") for text in root.iter(f"{SVG}text") if text.text == "|"]
    assert len(bars) == 5
    assert len(set(bars)) == 1


def test_masking_spans_segments_and_keeps_columns(tmp_path):
    end = Segment("|", Style(bold=True))
    markup = saved(tmp_path, [Segment("/home/"), Segment("张三 "), end], [Segment("ada@"), Segment("ex.com "), end])
    assert "".join(texts(markup)) == "/home/••••|••••••••••|"
    assert len({text.get("x") for text in ElementTree.fromstring(markup).iter(f"{SVG}text") if text.text == "|"}) == 1


def test_blocks_and_lines_are_shapes(tmp_path):
    glyphs = "".join(map(chr, [*range(0x2500, 0x2571), *range(0x2574, 0x25A0), 0x2800, 0x283F]))
    assert texts(saved(tmp_path, glyphs)) == []
    run = ElementTree.fromstring(saved(tmp_path, "█" * 50, name="run.svg")).findall(f"{SVG}rect")[1:]
    assert [rect.get("width") for rect in run] == ["600"]


def test_styles_and_markup(tmp_path):
    style = Style(color="#112233", bgcolor="#445566", reverse=True)
    markup = saved(tmp_path, [Segment("<a>  &\x1b", style)])
    root = ElementTree.fromstring(markup)
    assert (root.findall(f"{SVG}rect")[1].get("fill"), root.find(f"{SVG}g").get("fill")) == ("#112233", "#445566")
    assert texts(markup) == ["<a>  &", "\ufffd"]
    assert markup.count(b"http") == 1


def test_png_is_twice_the_size(tmp_path):
    image = saved(tmp_path, "hello", name="screen.png")
    assert struct.unpack(">II", image[16:24]) == (2 * (5 * 12 + 24), 2 * 48)


@pytest.mark.parametrize(("text", "font"), [("hello", "DejaVu Sans Mono"), ("你好", "Noto Sans CJK"), ("😀", "Emoji")])
def test_a_missing_font_is_named(tmp_path, monkeypatch, text, font):
    monkeypatch.setattr(resvg_py, "svg_to_bytes", functools.partial(resvg_py.svg_to_bytes, skip_system_fonts=True))
    with pytest.raises(InputError, match=font):
        saved(tmp_path, text, name="screen.png")
    assert not list(tmp_path.iterdir())


def test_a_glyph_that_would_be_a_box_is_refused(tmp_path):
    with pytest.raises(InputError, match="no installed font can draw \U0001faff;"):
        saved(tmp_path, "fine \U0001faff", name="screen.png")
