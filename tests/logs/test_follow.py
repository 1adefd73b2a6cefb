import gzip

import pytest

from prefixscope.errors import InputError
from prefixscope.logs.follow import Tail
from tests.logs import builders as b


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


@pytest.mark.parametrize("build", [b.native, b.transcript, b.transcript_with_requests, b.codex, b.claude_code_events])
def test_each_call_comes_once_as_the_file_grows(tmp_path, build):
    path, data = tmp_path / "log", b.lines(*build())
    tail = Tail(path)
    assert list(tail.poll()) == []
    items = []
    for start in range(0, len(data), 97):
        append(path, data[start : start + 97])
        items += tail.poll()
    assert items == b.read_paths(path)[0]
    assert list(tail.poll()) == []


def test_a_torn_line_waits_until_the_next_one_begins(tmp_path):
    path = tmp_path / "log"
    append(path, b.lines(b.envelope(0)) + b'{"request": {"mess')
    tail = Tail(path)
    assert b.reads(list(tail.poll())) == [0]
    append(path, b"\n" + b.lines(b.envelope(1)))
    skipped, call = tail.poll()
    assert (skipped.origin, call.origin) == (f"{path}:2", f"{path}:3")


def test_an_emptied_file_is_read_from_its_start(tmp_path):
    path = tmp_path / "log"
    path.write_bytes(b.lines(b.envelope(1)))
    tail = Tail(path)
    list(tail.poll())
    path.write_bytes(b.lines(b.envelope(0)))
    assert b.reads(list(tail.poll())) == [0]


def test_a_compressed_file_cannot_be_followed(tmp_path):
    (tmp_path / "log").write_bytes(gzip.compress(b"{}"))
    with pytest.raises(InputError, match="not followed"):
        list(Tail(tmp_path / "log").poll())
