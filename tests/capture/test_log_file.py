import gzip
import json
import os

import pytest

from prefixscope.capture.log_file import append_line, prepare_log
from prefixscope.errors import InputError
from prefixscope.logs.exchange import Exchange
from prefixscope.logs.reader import read_exchanges
from tests.capture.fake_provider import CHAT

LINE = json.dumps({"timestamp": "2026-04-17T14:32:08Z", "request": CHAT}, separators=(",", ":")).encode() + b"\n"


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_the_log_is_private_whether_new_old_or_deleted_meanwhile(log):
    prepare_log(log)
    assert log.stat().st_mode & 0o777 == 0o600
    log.chmod(0o664)
    prepare_log(log)
    assert log.stat().st_mode & 0o777 == 0o600
    log.unlink()
    append_line(log, LINE)
    assert (log.stat().st_mode & 0o777, log.read_bytes()) == (0o600, LINE)


@pytest.mark.parametrize("whole", [0, 1])
def test_a_line_torn_anywhere_costs_no_other(log, whole):
    line = LINE.replace(b"Hello", "Hé".encode())
    for length in range(1, len(line) - 1):
        log.write_bytes(line * whole + line[:length])
        prepare_log(log)
        append_line(log, line)
        append_line(log, line)
        assert log.read_bytes() == line * whole + line[:length] + b"\n" + line * 2
        assert sum(isinstance(item, Exchange) for item in read_exchanges([log])) == whole + 2, line[:length]


@pytest.mark.parametrize("content", [b"", b"\n", b"\xef\xbb\xbf" + LINE[:-1] + b"\r\n", json.dumps(CHAT).encode()])
def test_native_logs_are_appended_to(log, content):
    log.write_bytes(content)
    prepare_log(log)
    append_line(log, LINE)
    assert log.read_bytes().startswith(content)
    assert log.read_bytes().splitlines()[-1] == LINE[:-1]


@pytest.mark.parametrize(
    "content",
    [
        b"my notes\n",
        b'{"log": {"entries": []}}',
        b'{"timestamp":"2026-04-17","level":"info"}\n',
        json.dumps([CHAT]).encode(),
        json.dumps(CHAT, indent=2).encode(),
        json.dumps({"logged_at": "now", "request": {"url": "http://upstream.test", "body": CHAT}}).encode(),
        gzip.compress(LINE, mtime=0),
    ],
)
def test_other_files_are_refused_and_left_alone(log, content):
    log.write_bytes(content)
    mode = log.stat().st_mode
    with pytest.raises(InputError, match="not a native JSON Lines log"):
        prepare_log(log)
    assert (log.read_bytes(), log.stat().st_mode) == (content, mode)


@pytest.mark.parametrize(("name", "cause"), [(".", "regular file"), ("a/b.jsonl", "cannot write"), ("a.gz", "plain")])
def test_unusable_paths_are_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        prepare_log(tmp_path / name)
