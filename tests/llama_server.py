"""A real llama-server for opt-in tests. PREFIXSCOPE_LLAMA_SERVER names the binary, PREFIXSCOPE_LLAMA_MODEL a GGUF."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress

import httpx
import pytest

START_SECONDS = 120


@contextmanager
def llama_server(*options):
    """Yield the address of a fresh server with one slot and an empty cache. Skips the test if none is configured."""
    binary, model = os.environ.get("PREFIXSCOPE_LLAMA_SERVER"), os.environ.get("PREFIXSCOPE_LLAMA_MODEL")
    if not binary or not model:
        pytest.skip("set PREFIXSCOPE_LLAMA_SERVER and PREFIXSCOPE_LLAMA_MODEL to test against llama-server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    command = [binary, "-m", model, "--host", "127.0.0.1", "--port", str(port)]
    command += ["-np", "1", "-c", "4096", "--cache-ram", "0", "--offline", *options]
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as server,
    ):
        try:
            if not _becomes_ready(server, address):
                output.seek(0)
                pytest.fail(f"llama-server did not start:\n{output.read().decode(errors='replace')[-2000:]}")
            yield address
        finally:
            server.kill()


def _becomes_ready(server, address):
    deadline = time.monotonic() + START_SECONDS
    with httpx.Client(trust_env=False) as client:
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(f"{address}/health").is_success:
                    return True
            time.sleep(0.1)
    return False
