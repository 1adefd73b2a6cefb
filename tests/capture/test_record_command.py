import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from prefixscope.cli import main
from prefixscope.logs.exchange import Exchange
from prefixscope.logs.reader import read_exchanges
from tests.capture.fake_provider import CHAT
from tests.llama_server import llama_server

RECORD = [sys.executable, "-c", "from prefixscope.cli import main; main()", "record"]
SDK_PROGRAM = Path(__file__).with_name("sdk_program.py")
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def record(upstream, log, *arguments):
    command = [*RECORD, "--upstream", upstream, "-o", log, "--", sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180)


@contextmanager
def started(upstream, log, *arguments):
    """The recorder's process, in a process group of its own, and its address."""
    command = [*RECORD, "--upstream", upstream, "-o", log, "--port", "0", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            yield process, next(line for line in process.stderr if "ANTHROPIC" in line).strip().partition("=")[2]
        finally:
            process.kill()


def record_both_sdks(upstream, log):
    """The program's replies, and the cache reads in its log, which must hold the same replies and no key."""
    result = record(upstream, log, SDK_PROGRAM)
    assert result.returncode == 0, result.stderr
    assert "Recorded 4 calls" in result.stderr
    output, _, report = result.stdout.partition("\n")
    assert "4 requests" in report
    assert b"0123456789" not in log.read_bytes()
    responses = [exchange.response for exchange in read_exchanges([log])]
    chats, messages = responses[:2], responses[2:]
    texts = [r["choices"][0]["message"]["content"] for r in chats] + [r["content"][0]["text"] for r in messages]
    assert texts == json.loads(output)
    reads = [r["usage"]["prompt_tokens_details"]["cached_tokens"] for r in chats]
    return texts, reads + [r["usage"]["cache_read_input_tokens"] for r in messages]


@pytest.mark.parametrize("suffix", ["", "/v1"])
def test_real_sdks_work_through_the_recorder(provider, log, suffix):
    assert record_both_sdks(provider.address + suffix, log) == (["Hi there"] * 4, [20] * 4)
    assert [path for path, _, _ in provider.seen] == ["/v1/chat/completions"] * 2 + ["/v1/messages"] * 2


def test_real_sdks_work_against_llama_server(log):
    with llama_server() as address:
        texts, reads = record_both_sdks(address, log)
    assert all(texts)
    assert reads[0] == 0
    assert min(reads[1:]) > 20


def test_exits_with_the_commands_status_and_says_that_nothing_was_recorded(provider, log):
    result = record(provider.address, log, "-c", "raise SystemExit(7)")
    assert (result.returncode, result.stdout) == (7, "")
    assert "No model calls were recorded" in result.stderr


@pytest.mark.parametrize("stream", [False, True])
def test_a_kill_loses_no_finished_call_and_a_restart_appends(provider, log, stream):
    for _ in range(2):
        with started(provider.address, log) as (process, address):
            httpx.post(f"{address}/v1/chat/completions", json=CHAT | {"stream": stream}, trust_env=False)
            process.kill()
    assert [type(item) for item in read_exchanges([log])] == [Exchange] * 2


@posix_only
def test_ctrl_c_ends_a_recording_quietly(provider, log):
    with started(provider.address, log) as (process, address):
        httpx.post(f"{address}/v1/chat/completions", json=CHAT, trust_env=False)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0
        assert process.stderr.read() == f"Press Ctrl+C to stop.\nRecorded 1 call in {log}.\n"


@posix_only
def test_ctrl_c_is_the_commands_to_handle(provider, log):
    program = f"""
import httpx, os, time
try:
    print("ready", flush=True)
    time.sleep(20)
except KeyboardInterrupt:
    httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json={CHAT})
    raise SystemExit(3)
"""
    with started(provider.address, log, "--", sys.executable, "-c", program) as (process, _):
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 3
        assert "Recorded 1 call" in process.stderr.read()


@posix_only
def test_a_termination_reaches_the_command(provider, log):
    program = "import time; print(flush=True); time.sleep(20)"
    with started(provider.address, log, "--", sys.executable, "-c", program) as (process, _):
        process.stdout.readline()
        process.terminate()
        assert process.wait(20) == 128 + signal.SIGTERM


def test_mistakes_are_refused_in_one_line(provider, log):
    def refusal(*arguments):
        result = CliRunner().invoke(main, ["record", "-o", str(log), *arguments])
        assert result.exit_code == 2
        assert result.stderr.count("\n") == 1
        return result.stderr

    assert "http:// or https://" in refusal("--upstream", "localhost:8080")
    assert "command not found" in refusal("--upstream", provider.address, "--", "no-such-program")
    assert not log.exists()
    assert "--port" in refusal("--upstream", provider.address, "--port", str(provider.server_port))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    assert "own address" in refusal("--upstream", f"http://localhost:{port}", "--port", str(port))
