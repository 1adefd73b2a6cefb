import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from prefixscope.cli import main
from prefixscope.words import money
from tests.builders import analyze, body, clock, clocked, conversation, records
from tests.reports.export.reading import exported, texts

HEADINGS = [
    "Impact",
    "When it began",
    "Evidence",
    "Causes by cost",
    "The fix",
    "What is reported and what is estimated",
]


def test_both_formats_have_every_part(tmp_path):
    analysis = analyze(tmp_path, clocked())
    assert re.findall("^## (.*)", exported(analysis, tmp_path, ".md")[0], re.MULTILINE) == HEADINGS
    assert re.findall("<h2>(.*)</h2>", exported(analysis, tmp_path, ".html")[0]) == HEADINGS


def test_it_says_when_the_trouble_began(tmp_path):
    log = records([body(turn, line=clock(turn if turn > 7 else 0)) for turn in range(14)])
    page, curve, _ = exported(analyze(tmp_path, log), tmp_path, ".md")
    assert "first seen in request #9 (2026-09-21 14:16:00 UTC), and last in request #14" in page
    assert "until then" in page
    assert "first seen in #9" in texts(curve)
    assert "may have begun earlier" in exported(analyze(tmp_path, clocked()), tmp_path, ".md")[0]


def test_a_healthy_log_gets_a_review(tmp_path):
    page = exported(analyze(tmp_path, conversation()), tmp_path, ".md")[0]
    assert page.startswith("# Prompt cache review")
    assert "Causes" not in page


def test_its_command_gives_its_saving(tmp_path, monkeypatch):
    page = exported(analyze(tmp_path, clocked(), "ideal"), tmp_path, ".md")[0]
    monkeypatch.chdir(tmp_path)
    arguments = shlex.split(re.search("```sh\nprefixscope (.*)", page)[1])
    saved = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)["saved_tokens"]
    analysis = analyze(tmp_path, clocked(), "ideal")
    best = analysis.simulate(analysis.best_plan())
    assert saved == best.saved_tokens > 0
    assert f"Saves {money(best.saving)}" in page


def test_the_page_is_self_contained(tmp_path):
    page = exported(analyze(tmp_path, clocked()), tmp_path, ".html")[0]
    assert "default-src 'none'" in page
    assert not re.search(r"<script|<link|src=|href=|@import|@font-face|url\((?!#)", page)
    assert set(re.findall(r"url\(#(\w+)\)", page)) == set(re.findall(r' id="(\w+)"', page))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_loads_in_chromium_without_complaint(tmp_path):
    exported(analyze(tmp_path, clocked()), tmp_path, ".html")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync enable-logging=stderr dump-dom" + " no-sandbox" * (
        hasattr(os, "geteuid") and not os.geteuid()
    )
    arguments = [*(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    address = Path(tmp_path, "out.html").as_uri()
    run = subprocess.run(["chromium", *arguments, address], capture_output=True, encoding="utf-8", timeout=120)
    assert "first divergent token" in run.stdout
    assert ":CONSOLE" not in run.stderr
