"""Logs of other agents: Codex, DeepSeek Harness and LMCache."""

from prefixscope.logs.exchange import Loss
from tests.logs import builders as b
from tests.logs.builders import READS, body, codex_line, read_data, reads


def roles(call, key):
    return [item["role"] for item in body(call)[key]]


def test_codex_requests_end_where_the_reply_begins(tmp_path):
    log = b.codex()
    usage_first = [*log[:3], log[4], log[3], *log[6:8], log[9], log[8]]
    for order in (log, usage_first):
        calls, _ = read_data(tmp_path, order)
        assert [roles(call, "input") for call in calls] == [["user"], ["user", "assistant", "user"]]
        assert (body(calls[1])["instructions"], calls[1].model, calls[1].lost) == (b.SYSTEM, "gpt-5", {Loss.TOOLS})


def test_codex_usage_records_are_not_counted_beside_events(tmp_path):
    log = b.codex()
    first, second = (
        codex_line(
            turn, "token_usage_record", response_id=f"r{turn}", usage=count["payload"]["info"]["last_token_usage"]
        )
        for turn, count in enumerate([log[4], log[9]])
    )
    for order in ([*log[:4], first, *log[4:9], second, *log[9:]], [*log[:6], first, *log[6:], second]):
        assert reads(read_data(tmp_path, order)[0]) == READS


def test_codex_compaction_replaces_the_history(tmp_path):
    log = b.codex()
    log.insert(6, codex_line(1, "compacted", replacement_history=[]))
    calls, _ = read_data(tmp_path, log)
    assert (roles(calls[1], "input"), [call.compacted for call in calls]) == (["user"], [False, True])


def test_harness_requests_are_rebuilt(tmp_path):
    _, call = read_data(tmp_path, b.harness())[0]
    assert roles(call, "messages") == ["system", "user", "assistant", "user"]
    assert (body(call)["tools"][0]["function"]["name"], call.note, call.lost) == ("track", None, set())


def test_harness_replacement_counts_packed_rows(tmp_path):
    log = [{key: value for key, value in event.items() if key != "seq"} for event in b.harness()]
    log.insert(3, {"type": "text-chunks", "data": {"texts": ["In", " Graz", "."]}})
    log[5]["surfaceOp"] = {"op": "replace", "start": 1, "end": 5}
    _, call = read_data(tmp_path, log)[0]
    assert (roles(call, "messages"), call.compacted, call.note) == (["system", "user"], True, None)


def test_harness_fork_and_unknown_events(tmp_path):
    log = b.harness()
    log[0]["seedLength"] = 3
    log.insert(4, {"type": "memory/rewrite", "seq": 3})
    [call], [skipped] = read_data(tmp_path, log)
    assert len(body(call)["messages"]) == 4
    assert "unknown kind" in call.note
    assert "parent" in skipped.reason


def test_lmcache(tmp_path):
    [call], [skipped] = read_data(tmp_path, b.lmcache())
    assert (body(call), call.time, call.session) == ({"prompt": "Hi "}, b.START + 1, "7")
    assert skipped.reason == "the input is empty"
