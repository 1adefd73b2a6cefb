"""The sessions that coding agents have left on this machine."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from prefixscope.dialects.wire import parse
from prefixscope.logs.compression import decompressing
from prefixscope.logs.limits import MEGABYTE

# The tool, the variable that moves its folder, the usual folder, and its sessions there.
_TOOLS = (
    ("Claude Code", "CLAUDE_CONFIG_DIR", ".claude", "projects/*/*.jsonl"),
    ("Codex", "CODEX_HOME", ".codex", "sessions/*/*/*/rollout-*.jsonl*"),
    ("DeepSeek Harness", "DSH_HOME", ".dsh", "sessions/*/*/session.jsonl*"),
)
_HEAD_BYTES = MEGABYTE // 4
_WORKING_FOLDER = re.compile(rb'"cwd"\s*:\s*("(?:[^"\\]|\\.){1,1000}")')
_USAGE = re.compile(rb'"(?:input_tokens|inputTokens)"')
_LABEL_LENGTH = 40


@dataclass(frozen=True)
class RecentSession:
    tool: str
    path: Path
    modified: float
    """Epoch seconds."""
    project: str
    """The name of the working folder. It is log text, to be made inert before it is shown."""


def recent_sessions(limit: int) -> list[RecentSession]:
    """Newest first, without sub-agents and sessions that ended before their first call."""
    newest_first = sorted(_session_files(), reverse=True)
    sessions = (_describe(tool, path, modified) for modified, tool, path in newest_first)
    return list(islice(filter(None, sessions), limit))


def _session_files() -> Iterator[tuple[float, str, Path]]:
    for tool, variable, folder, pattern in _TOOLS:
        with suppress(OSError, RuntimeError):  # RuntimeError: the user has no home folder.
            for path in Path(os.environ.get(variable) or Path.home() / folder).glob(pattern):
                if not path.name.startswith("agent-") and path.is_file():
                    yield path.stat().st_mtime, tool, path


def _describe(tool: str, path: Path, modified: float) -> RecentSession | None:
    try:
        with path.open("rb") as file, decompressing(file) as stream:
            head = stream.read(_HEAD_BYTES)
        folder = _WORKING_FOLDER.search(head)
        project = re.split(r"[/\\]", parse(folder[1]).rstrip("/\\"))[-1] if folder else ""
    except Exception:  # An unreadable or damaged file, whatever its decompressor calls that, is not offered.
        return None
    if len(head) < _HEAD_BYTES and not _USAGE.search(head):
        return None
    return RecentSession(tool, path, modified, (project or path.parent.name)[-_LABEL_LENGTH:])
