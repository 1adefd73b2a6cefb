import json
from types import SimpleNamespace

import httpx
import pytest
from click.testing import CliRunner

from prefixscope.capture.replay import sender
from prefixscope.cli import main
from tests.builders import write_log
from tests.capture.fake_provider import CHAT_EVENTS

KEY_VARIABLES = ("PREFIXSCOPE_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY")


@pytest.fixture(autouse=True)
def without_keys(monkeypatch):
    for name in KEY_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def waits(monkeypatch):
    """The pauses that a replay asked for, none of which it gets."""
    asked = []
    clock = SimpleNamespace(sleep=asked.append, monotonic=sender.time.monotonic, time=sender.time.time)
    monkeypatch.setattr(sender, "time", clock)
    return asked


@pytest.fixture
def replay(tmp_path, provider, waits):
    """Run the command on a log. The result's `data` is its JSON, and `bodies` what the local provider got."""

    def run(log, *arguments, to=provider.address, as_json=True, **options):
        path = write_log(tmp_path / "log.jsonl", log)
        words = ["replay", str(path), "--to", to, *map(str, arguments), *["--json"] * as_json]
        result = CliRunner().invoke(main, words, catch_exceptions=False, **options)
        result.data = json.loads(result.stdout) if as_json and result.stdout.strip() else None
        result.bodies = [json.loads(body) for _, _, body in provider.seen]
        return result

    return run


@pytest.fixture
def intercepted(monkeypatch):
    """The requests that httpx would have sent. No connection is made."""
    seen = []

    def answer(_transport, request):
        seen.append(request)
        return httpx.Response(200, content=iter(CHAT_EVENTS))

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
    return seen
