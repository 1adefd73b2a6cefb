"""Write each sample's log from its scenario: `uv run python sample_sessions/generate.py`."""

from datetime import UTC, datetime
from pathlib import Path

from prefixscope.dialects.wire import dump
from prefixscope.logs.scenario import read_scenario


def native_log(scenario: Path) -> bytes:
    lines = []
    for exchange in read_scenario(scenario.read_bytes(), scenario.name):
        envelope = {
            "timestamp": datetime.fromtimestamp(exchange.time, UTC).isoformat(timespec="milliseconds"),
            "session": exchange.session,
            "url": exchange.url,
            "ttft_ms": exchange.ttft_ms,
            "duration_ms": exchange.duration_ms,
            "request": exchange.body,
        }
        lines.append(dump({key: value for key, value in envelope.items() if value is not None}) + b"\n")
    return b"".join(lines)


if __name__ == "__main__":
    for scenario in sorted(Path(__file__).parent.glob("*.toml")):
        scenario.with_suffix(".jsonl").write_bytes(native_log(scenario))
