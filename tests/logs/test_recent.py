import gzip
import os

from prefixscope.logs.recent import recent_sessions
from tests.logs import builders as b


def test_sessions_of_all_tools_newest_first(tmp_path, monkeypatch):
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "DSH_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    assert recent_sessions(5) == []
    sessions = {
        "CLAUDE_CONFIG_DIR/projects/p/s.jsonl": b.lines(*b.transcript()),
        "CODEX_HOME/sessions/2026/04/17/rollout-1.jsonl": b.lines(*b.codex()),
        "DSH_HOME/sessions/p/s/session.jsonl.gz": gzip.compress(b.lines(*b.harness())),
        "CLAUDE_CONFIG_DIR/projects/p/agent-1.jsonl": b.lines(*b.transcript()),
        "CLAUDE_CONFIG_DIR/projects/p/idle.jsonl": b.lines(*b.transcript()[:2]),
        "DSH_HOME/sessions/p/broken/session.jsonl.zstd": b"\x28\xb5\x2f\xfd broken",
    }
    for time, (name, data) in enumerate(sessions.items()):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
        os.utime(tmp_path / name, (time, time))
    found = [(session.tool, session.project, session.modified) for session in recent_sessions(5)]
    assert found == [("DeepSeek Harness", "shop", 2), ("Codex", "shop", 1), ("Claude Code", "shop", 0)]
    assert len(recent_sessions(2)) == 2
