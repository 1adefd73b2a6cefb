"""Whatever is wrong with a file, only InputError comes out, and every exchange keeps its declared types."""

import json
import random
from contextlib import suppress

import pytest

from prefixscope.dialects.wire import from_body
from prefixscope.errors import InputError
from tests.logs import builders as b

ROUNDS = 60
ODD_VALUES = [None, True, 0, -1, 1e308, 10**30, float("nan"), "", "x", "\ud800", "{", [], [None], [[]], {}, {"a": {}}]
ODD_BYTES = [b"", b"\0", b"\xff", b"\n", b'"', b"\\", b"{", b"}", b"[", b"]", b",", b": ", b"&a ", b"*a", b"!!x "]


def with_odd_value(value, rng):
    if isinstance(value, str) and value.startswith(("{", "[")) and rng.random() < 0.8:
        return json.dumps(with_odd_value(json.loads(value), rng))
    if not isinstance(value, dict | list) or not value or rng.random() < 0.12:
        return rng.choice(ODD_VALUES)
    changed = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.08:
        del changed[key]
    else:
        changed[key] = with_odd_value(value[key], rng)
    return changed


def with_odd_bytes(data, rng):
    start = rng.randrange(len(data))
    return data[:start] + rng.choice(ODD_BYTES) + data[start + rng.choice([0, 1, 30, len(data)]) :]


def check(folder, data):
    with suppress(InputError):
        for call in b.read_data(folder, data)[0]:
            assert all(isinstance(text, str | None) for text in (call.session, call.model, call.url, call.betas))
            assert all(isinstance(number, int | float | None) for number in (call.time, call.ttft_ms, call.duration_ms))
            assert isinstance(call.response, dict | None)
            assert call.body is None or from_body(call.body)


@pytest.mark.parametrize("build", [*b.WITH_USAGE, b.lmcache])
def test_json_formats(tmp_path, build):
    rng, log = random.Random(1), json.loads(json.dumps(build()).replace(b.SYSTEM, "Hi"))
    for _ in range(ROUNDS):
        index = rng.randrange(len(log))
        check(tmp_path, [*log[:index], with_odd_value(log[index], rng), *log[index + 1 :]])
        check(tmp_path, with_odd_bytes(json.dumps(log, indent=rng.choice([None, 1])).encode(), rng))


def test_other_formats(tmp_path):
    rng = random.Random(1)
    database = b.tap_database(tmp_path / "traces").read_bytes()
    for data in (b.yaml_cassette(), b.table(map(b.generation, b.TURNS)), database):
        for _ in range(ROUNDS):
            check(tmp_path, with_odd_bytes(data, rng))
