import json
from contextlib import ExitStack

import httpx
import pytest

from prefixscope.capture.journal import Journal
from prefixscope.capture.recorder import recording
from prefixscope.capture.upstream import Upstream
from tests.capture.fake_provider import running_provider


class Recorder(ExitStack):
    """A recorder in this process, with a client for it."""

    def __init__(self, upstream, log):
        super().__init__()
        self.log = log
        self.notices = []
        self.journal = Journal(log, self.notices.append)
        self.address = self.enter_context(recording(Upstream(upstream), self.journal))
        self.client = self.enter_context(httpx.Client(base_url=self.address, trust_env=False, timeout=20))

    def lines(self):
        return [json.loads(line) for line in self.log.read_bytes().splitlines()]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "calls.jsonl"


@pytest.fixture
def provider():
    with running_provider() as provider:
        yield provider


@pytest.fixture
def start_recorder(log):
    with ExitStack() as stack:
        yield lambda upstream: stack.enter_context(Recorder(upstream, log))


@pytest.fixture
def recorder(provider, start_recorder):
    return start_recorder(provider.address)
