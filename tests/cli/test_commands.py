import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import prefixscope
from prefixscope.cli import main
from tests.builders import body, clock, clocked, conversation, write_log


def run(*arguments, **options):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False, **options)


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "log.jsonl", clocked())


def test_report_json_is_the_librarys_dictionary(log):
    printed = json.loads(run("report", log, "--json").stdout)
    assert printed == prefixscope.analyze(log).to_dict()
    assert (
        printed["findings"][0]
        | {"cause": "volatile_value", "section": "time", "requests": 4, "fix": ["--move", "time:turn"]}
        == printed["findings"][0]
    )
    assert printed["summary"]["reported"] is None
    divergence = printed["requests"][1]["divergence"]
    assert (divergence["before"], divergence["after"]) == (clock(0), clock(1))


def test_without_a_terminal_a_log_prints_its_report(log):
    assert run(log).stdout == run("report", log).stdout
    assert "volatile_value in time" in run("-", input=log.read_bytes()).stdout
    assert "Healthy: nothing to fix." in run("demo", "healthy").stdout


def test_a_log_without_times_says_so(tmp_path):
    assert "nothing expires" in run("report", write_log(tmp_path / "bare.jsonl", [body(0), body(1)])).stdout


def test_diff_of_two_files_and_of_chosen_requests(tmp_path, log):
    for at in range(2):
        (tmp_path / f"{at}.json").write_text(json.dumps(body(0, line=clock(at)), indent=2))
    assert f"- {clock(0)}\n  + {clock(1)}" in run("diff", tmp_path / "0.json", tmp_path / "1.json").stdout
    assert f"- {clock(1)}\n  + {clock(3)}" in run("diff", log, "--request", 4, "--against", 2).stdout
    assert run("diff", log, "--request", 9).exit_code == 2


def test_simulate_by_flags_by_plan_and_by_search_agree(tmp_path, log):
    by_flags = json.loads(
        run("simulate", log, "--move", "time:turn", "--json", "--save-plan", tmp_path / "p.toml").stdout
    )
    assert by_flags["saved_usd"] == pytest.approx(by_flags["before"]["cost_usd"] - by_flags["after"]["cost_usd"])
    assert json.loads(run("simulate", "--plan", tmp_path / "p.toml", log, "--json").stdout) == by_flags
    best = json.loads(run("simulate", log, "--best", "--json").stdout)
    assert (best["plan"], best["alternatives"][0]["plan"][0]) == (by_flags["plan"], "--round")


def test_simulate_writes_the_edited_log_but_never_over_a_file(tmp_path, log):
    out, before = tmp_path / "out.jsonl", log.read_bytes()
    after = json.loads(run("simulate", "-", "--move=time:turn", "--write", out, "--json", input=before).stdout)["after"]
    assert prefixscope.analyze(out).predicted.to_dict() == after
    assert "exists" in run("simulate", log, "--sort-tools", "--write", out).stderr
    assert "is an input" in run("simulate", log, "--sort-tools", "--write", log, "--force").stderr
    assert "is an input" in run("simulate", tmp_path / "l*.jsonl", "--sort-tools", "--write", log, "--force").stderr
    assert log.read_bytes() == before


@pytest.mark.parametrize(
    "content",
    [
        None,
        b"",
        b"\x00\x01\x02\xff" * 99,
        b'{"level": "info"}\n',
        b'{"messages": [3]}\n',
        b'{"messages": 7}',
        b"[" * 100_000,
    ],
)
def test_unusable_input_is_one_line_and_status_2(tmp_path, content):
    path = tmp_path / "input.jsonl"
    if content is not None:
        path.write_bytes(content)
    result = run("report", path)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "input.jsonl" in result.stderr


def test_a_broken_line_is_skipped_counted_and_named(tmp_path):
    path = write_log(tmp_path / "log.jsonl", conversation(4))
    good = path.read_text().splitlines()
    path.write_text("\n".join([good[0], good[1][:500], '{"request": {"messages": [{"content": "x"}]}}', *good[2:]]))
    result = run("report", path, "--json")
    assert (json.loads(result.stdout)["summary"]["skipped"], result.exit_code) == (2, 0)
    assert "log.jsonl:2" in result.stderr and "log.jsonl:3" in result.stderr


def test_log_text_in_reports_is_inert(tmp_path):
    lines = [f"Key: sk-proj-A1b2C3d4E5f6G7h8J9k{at} \x1b]0;x\x07 \ud800" for at in range(3)]
    path = write_log(
        tmp_path / "log.jsonl", [{"session": lines[0], "request": body(at, line=lines[at])} for at in range(3)]
    )
    for arguments in (["report"], ["report", "--json"], ["diff"], ["simulate", "--best"]):
        text = run(*arguments, path).stdout
        assert "key" in text.lower() and not any(part in text for part in ("\x1b", "\x07", "A1b2C3"))


@pytest.mark.parametrize(("arguments", "unwanted"), [(["--help"], "msgspec"), (["demo", "healthy"], "textual")])
def test_commands_import_only_what_they_use(arguments, unwanted):
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "prefixscope", *arguments], capture_output=True, check=True
    )
    assert b"click" in imports.stderr and unwanted.encode() not in imports.stderr


def test_a_closed_pipe_and_a_full_disk_end_without_a_traceback(log):
    command = [sys.executable, "-m", "prefixscope", "report", "--json", log]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    if sys.platform == "linux":
        with open("/dev/full", "wb") as full:  # noqa: PTH123
            result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
        assert (result.returncode, result.stderr) == (2, "Error: No space left on device\n")
