"""How much later the first and last bytes of a stream arrive through `prefixscope record`.

Run from the checkout: python -m benchmarks.recorder
The client, the recorder and a synthetic upstream are separate processes. Direct and recorded calls alternate.
"""

import http.client
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path

from tests.capture.fake_provider import CHAT_EVENTS, Provider

CALLS = 300
MESSAGE_COUNTS = (4, 200, 1000)
BUDGET_MS = 5


def serve(pipe: Connection) -> None:
    provider = Provider()
    provider.answer = lambda visit: provider.seen.clear() or visit.stream(CHAT_EVENTS)
    pipe.send(provider.address)
    provider.serve_forever()


def time_call(connection: http.client.HTTPConnection, body: bytes) -> tuple[float, float]:
    """Milliseconds to the first and to the last byte of the body."""
    start = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, {"authorization": "Bearer synthetic-key-0123"})
    response = connection.getresponse()
    response.read(1)
    first = time.perf_counter()
    response.read()
    return (first - start) * 1000, (time.perf_counter() - start) * 1000


def added_delay(upstream: str, recorder: str, body: bytes) -> tuple[list[float], list[float]]:
    direct, recorded = (http.client.HTTPConnection(url.removeprefix("http://")) for url in (upstream, recorder))
    with closing(direct), closing(recorded):
        pairs = [(time_call(direct, body), time_call(recorded, body)) for _ in range(CALLS)]
    return [b[0] - a[0] for a, b in pairs], [b[1] - a[1] for a, b in pairs]


def main() -> int:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    upstream = ours.recv()
    medians = []
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from prefixscope.cli import main; main()", "record", "--port", "0"]
        command += ["--upstream", upstream, "-o", str(Path(folder, "calls.jsonl"))]
        with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
            try:
                recorder = next(line for line in process.stderr if "ANTHROPIC" in line).strip().partition("=")[2]
                print("request   first byte: median, 95th percentile   last byte: median")
                for count in MESSAGE_COUNTS:
                    messages = [{"role": "user", "content": f"{n} " + "word " * 200} for n in range(count)]
                    body = json.dumps({"model": "m", "stream": True, "messages": messages}).encode()
                    first, last = added_delay(upstream, recorder, body)
                    medians.append(statistics.median(first))
                    slow, end = statistics.quantiles(first, n=20)[-1], statistics.median(last)
                    print(f"{len(body) // 1000:4} kB {medians[-1]:+17.2f} ms {slow:+13.2f} ms {end:+16.2f} ms")
            finally:
                process.terminate()
    return int(max(medians) >= BUDGET_MS)


if __name__ == "__main__":
    sys.exit(main())
