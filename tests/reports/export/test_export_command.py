import struct

import pytest
from click.testing import CliRunner

from prefixscope.cli import main
from tests.builders import clocked, write_log


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log(tmp_path / "log.jsonl", clocked())
    return lambda line: CliRunner().invoke(main, ["export", *line.split()])


def test_png_is_sharp_on_a_slide(run, tmp_path):
    assert run("log.jsonl -o card.PNG").exit_code == 0
    assert struct.unpack(">II", (tmp_path / "card.PNG").read_bytes()[16:24]) == (3200, 1800)


def test_options_and_edits_reach_the_card(run, tmp_path):
    result = run("log.jsonl --move time:system-end -o card.svg --request 2 --light --daily 100000 --redact")
    assert (result.exit_code, result.stdout) == (0, "")
    card = (tmp_path / "card.svg").read_text(encoding="utf-8")
    for expected in ("#2 as sent", "to the end of the system text", "#fbfbfd", "100,000 requests a day", "redacted"):
        assert expected in card


def test_nothing_is_written_if_one_file_may_not_be(run, tmp_path):
    (tmp_path / "notes-curve.svg").write_text("mine")
    result = run("log.jsonl -o notes.md")
    assert (result.exit_code, "--force" in result.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.glob("notes*")] == ["mine"]
    assert run("log.jsonl -o notes.md --force").exit_code == 0
    assert sorted(path.name for path in tmp_path.glob("notes*")) == ["notes-card.svg", "notes-curve.svg", "notes.md"]


@pytest.mark.parametrize(("log", "output"), [("log.md", "log.md"), ("log-card.svg", "log.md")])
def test_an_input_is_never_overwritten(run, tmp_path, log, output):
    before = write_log(tmp_path / log, clocked()).read_bytes()
    result = run(f"{log} -o {output} --force")
    assert (result.exit_code, "is an input" in result.stderr) == (2, True)
    assert (tmp_path / log).read_bytes() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("log.jsonl -o card.pdf", ".svg or .png"),
        ("log.jsonl -o card.svg --request 9", "no request 9"),
        ("log.jsonl -o card.svg --move nowhere:turn", "no section is named"),
        ("log.jsonl -o missing/card.svg", "card.svg"),
        ("--sort-tools -o card.svg", "at least one log"),
    ],
)
def test_bad_usage_is_explained(run, tmp_path, line, message):
    result = run(line)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not list(tmp_path.glob("card*"))
