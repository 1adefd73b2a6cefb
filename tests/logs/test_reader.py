import gzip
import io
import json
import sys

import pytest
from xopen import xopen

from prefixscope.errors import InputError
from prefixscope.logs import files, records
from prefixscope.logs.reader import read_exchanges
from tests.logs import builders as b
from tests.logs.builders import READS, START, lines, read_data, read_paths, reads


def zstandard(data):
    packed = io.BytesIO()
    with xopen(packed, "wb", format="zst", threads=0) as stream:
        stream.write(data)
    return packed.getvalue()


def pretty(log, **options):
    return "\n".join(json.dumps(record, **options) for record in log).encode()


WAYS_TO_SAVE = {
    "lines": lambda log: lines(*log),
    "windows": lambda log: b"\xef\xbb\xbf" + lines(*log).replace(b"\n", b"\r\n\r\n"),
    "array": lambda log: json.dumps(log).encode(),
    "pretty array": lambda log: json.dumps(log, indent=2).encode(),
    "pretty values": lambda log: pretty(log, indent=4, sort_keys=True),
    "no indent": lambda log: pretty(log, indent=0),
    "one line": lambda log: lines(*log).replace(b"\n", b"") + b"\n",
    "gzip": lambda log: gzip.compress(lines(*log)),
    "zstandard frames": lambda log: b"".join(zstandard(lines(record)) for record in log),
}


@pytest.mark.parametrize("save", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
@pytest.mark.parametrize("build", b.WITH_USAGE)
def test_every_format_gives_the_same_calls_however_it_is_saved(tmp_path, build, save):
    calls, skipped = read_data(tmp_path, save(build()))
    assert (reads(calls), skipped) == (READS, [])
    assert [b.usage_of(call).input for call in calls] == [1600, 1600]
    assert [call.time for call in calls] == [START, START + 60]
    assert "secret" not in repr([(call, call.body and b.body(call)) for call in calls])


@pytest.mark.parametrize("build", b.WITH_USAGE)
def test_lone_surrogates_and_nan_are_read(tmp_path, build):
    data = lines(*build()).replace(b"Since when?", rb"Since \ud83d?")
    data = data.replace(b"}\n", b', "score": NaN}\n')
    calls, skipped = read_data(tmp_path, data)
    assert (reads(calls), skipped) == (READS, [])


@pytest.mark.parametrize("save", [WAYS_TO_SAVE[way] for way in ("windows", "array", "pretty values")])
@pytest.mark.parametrize("build", [b.native, b.har])
def test_where_the_chunks_end_makes_no_difference(tmp_path, build, save):
    data = save(build()).replace(b.SYSTEM.encode(), rb"caf\u00e9 \ud83d")
    for size in (1, 7, 300):
        log = records.RecordLog("log", None)
        items = [item for start in range(0, len(data), size) for item in log.feed(data[start : start + size])]
        assert reads([*items, *log.finish()]) == READS


@pytest.mark.parametrize(
    "broken", [b'{"request": {"messages": [', b'{"a": "torn', b"Starting up", b"{}", b'{"a":}', b"7"]
)
@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_broken_line_is_skipped_with_its_number(tmp_path, broken, position):
    rows = lines(*b.native()).splitlines()
    rows.insert(position, broken)
    calls, [skipped] = read_data(tmp_path, b"\n".join(rows))
    assert reads(calls) == READS
    assert skipped.origin == f"{tmp_path / 'log'}:{position + 1}"
    assert "torn" not in skipped.reason


def test_a_broken_pretty_printed_record_counts_once(tmp_path):
    data = json.dumps([b.envelope(0, bad=7), b.envelope(1)], indent=2).replace('"bad": 7', '"bad": ?')
    calls, [skipped] = read_data(tmp_path, data.encode())
    assert (reads(calls), skipped.origin[-2:]) == ([1500], ":2")


def test_a_line_that_is_not_utf8_or_too_deep_is_named(tmp_path):
    latin = lines(b.envelope(0)).replace(b"parcel?", b"caf\xe9")
    deep = b'{"messages": ' + b"[" * 200_000 + b"]" * 200_000 + b"}\n"
    calls, skipped = read_data(tmp_path, latin + deep + lines(b.envelope(1)))
    assert reads(calls) == [1500]
    assert "not UTF-8" in skipped[0].reason
    assert "nested deeper" in skipped[1].reason


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \n", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "binary"),
        (lines(*b.native()).decode().encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04", "zip"),
        (b"\x1f\x8b broken", "damaged"),
        (b"Dear diary\n", "not an LLM log"),
        (b'{"name": "package"}', "not an LLM log"),
        (lines(b.archive()), "HAR file holds no model calls"),
        (lines(b.envelope(0, status=500)), "status 500"),
        (b"x\n" * 20_000, "in a row"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_with_nothing_to_analyse_says_why(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause) as error:
        read_data(tmp_path, data)
    assert str(error.value).startswith(str(tmp_path / "log"))


def test_missing_inputs_are_named(tmp_path):
    for path, cause in [
        (tmp_path / "no", "no such file"),
        (tmp_path / "*.har", "no file matches"),
        (tmp_path, "no files"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_paths(path)


def test_limits_on_size_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 1 << 20)
    for endless in (b'{"messages": "' + b"a" * (3 << 20), b" " * (3 << 20)):
        with pytest.raises(InputError, match="larger than the limit"):
            read_data(tmp_path, gzip.compress(endless))
    monkeypatch.setattr(files, "MAX_DECOMPRESSED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more"):
        read_data(tmp_path, gzip.compress(lines(*b.native())))


def test_calls_before_damaged_compression_are_kept(tmp_path):
    first, second = (zstandard(lines(record)) for record in b.native())
    calls, [skipped] = read_data(tmp_path, first + second[:-20])
    assert reads(calls) == [0]
    assert "cut short" in skipped.reason


def test_content_outranks_the_suffix(tmp_path):
    assert reads(read_data(tmp_path, b.native(), "log.gz")[0]) == READS


def test_folders_and_patterns_skip_other_files(tmp_path):
    (tmp_path / "day").mkdir()
    (tmp_path / "day" / "b.jsonl").write_bytes(lines(b.envelope(1)))
    (tmp_path / "a.jsonl").write_bytes(lines(b.envelope(0)))
    (tmp_path / "notes.txt").write_text("Hello")
    for paths in ([tmp_path], [tmp_path / "*"], [tmp_path, tmp_path / "a.jsonl"]):
        calls, [skipped] = read_paths(*paths)
        assert (reads(calls), skipped.origin) == (READS, str(tmp_path / "notes.txt"))
    with pytest.raises(InputError, match="not an LLM log"):
        read_paths(tmp_path / "a.jsonl", tmp_path / "notes.txt")


def test_a_folder_without_calls_is_an_error(tmp_path):
    (tmp_path / "notes.txt").write_text("Hello")
    (tmp_path / "site.har").write_bytes(lines(b.archive()))
    with pytest.raises(InputError, match=r"any of 2 files .*HAR file"):
        read_paths(tmp_path)


def test_a_session_without_calls_does_not_spoil_the_others(tmp_path):
    (tmp_path / "idle").write_bytes(lines(b.transcript()[0]))
    (tmp_path / "busy").write_bytes(lines(*b.transcript()))
    calls, skipped = read_paths(tmp_path / "idle", tmp_path / "busy")
    assert (reads(calls), len(skipped)) == (READS, 1)


@pytest.mark.parametrize("build", [b.native, b.har, b.transcript, b.codex, b.harness, b.litellm, b.genai, b.langfuse])
def test_a_copy_is_not_billed_twice(tmp_path, build):
    for name in "ab":
        (tmp_path / name).write_bytes(lines(*build()))
    calls, skipped = read_paths(tmp_path)
    assert (reads(calls), len(skipped)) == (READS, 2)


def test_joined_logs_of_several_formats(tmp_path):
    calls, skipped = read_data(tmp_path, [*b.transcript(), *b.codex(), *b.litellm(), *b.native()])
    assert (sorted(reads(calls)), skipped) == (sorted(READS * 4), [])


def test_stdin_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(lines(*b.native())))))
    first, second = read_paths("-"), read_paths("-")
    assert first == second
    assert [call.origin for call in first[0]] == ["stdin:1", "stdin:2"]


def test_progress_rises_to_the_total_and_can_cancel(tmp_path):
    path = tmp_path / "log"
    path.write_bytes(lines(b.request(0)) * 2_000)
    seen = []
    assert len(list(read_exchanges([tmp_path], lambda *figures: seen.append(figures)))) == 2_000
    assert seen == sorted(seen)
    assert len(seen) > 3
    assert seen[-1] == (path.stat().st_size,) * 2

    def cancel(done, total):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        list(read_exchanges([tmp_path], cancel))
