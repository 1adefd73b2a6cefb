"""A log that grows gives the figures that it would give if it were opened whole."""

import random

import pytest

from prefixscope.errors import InputError
from prefixscope.following import Follower
from prefixscope.whatif.plan import parse_edits
from prefixscope.whatif.search import steps_of
from tests.builders import MARK, analyze, body, clock, clocked, in_dialect, prose, records, tool, troubled, write_log

EDITS = (
    *("--move time:turn", "--move note:turn", "--move time:system-end", "--split policy:7", "--split note:2"),
    *("--sort-tools", "--tool-order '<unlisted-tools>,find'", "--sort-keys", "--mount-tools", "--lift delegate"),
    *("--round time:hour", "--freeze time", "--freeze note", "--edit persona@3:patient=>kind"),
    *("--mark tools", "--mark before=time", "--mark previous-turn", "--unmark all", "--lifetime 1h"),
    *("--append-only", "--pin-model", "--pin-parameters", "--share-opening"),
)


def growing(folder, log, start):
    """The analysis at first, and after each further record."""
    path = write_log(folder / "growing.jsonl", log[:start])
    follower = Follower([str(path)])
    yield (analysis := follower.load(lambda done, total: None))
    for end in range(start + 1, len(log) + 1):
        with path.open("a", encoding="utf-8") as file:
            file.write(write_log(folder / "line", log[end - 1 : end]).read_text("utf-8"))
        yield (analysis := follower.catch_up(analysis))


def figures(simulation):
    return [(call.total, call.read, call.write) for call in simulation.calls]


def outcome(analysis, plan):
    try:
        simulation = analysis.simulate(plan)
    except InputError as error:
        return str(error)
    return figures(simulation), round(simulation.saving, 9), sorted(simulation.notes)


@pytest.mark.parametrize("dialect", ["anthropic", "chat"])
@pytest.mark.parametrize("seed", range(6))
def test_plans_keep_up_with_the_log(tmp_path, seed, dialect):
    rng = random.Random(seed)
    log = sorted(troubled(seed), key=lambda record: record["timestamp"])
    searcher = {"tools": [tool("find")], "system": [{"type": "text", "text": prose(1200, "search")} | MARK]}
    # A session without the clock shares its opening with those from which a plan takes it.
    later = records([body(0, "c"), body(1, "c", model="claude-opus-4-5")], session="c")
    later += records([body(turn, "d", **searcher) for turn in range(2)], session="d")
    log = in_dialect(log + [record | {"timestamp": log[-1]["timestamp"]} for record in later], dialect)
    plans = [parse_edits(" ".join(rng.sample(EDITS, 4))) for _ in range(3)]
    plans += [parse_edits(edit) for edit in EDITS[seed::6]]
    for end, analysis in enumerate(growing(tmp_path, log, 3), 3):
        whole = analyze(tmp_path, log[:end])
        assert [outcome(analysis, plan) for plan in plans] == [outcome(whole, plan) for plan in plans]


@pytest.mark.parametrize("edits", [*(edit for edit in EDITS if "note" not in edit), " ".join(EDITS[5:12] + EDITS[-5:])])
def test_only_the_new_request_is_simulated(tmp_path, edits):
    plan, first_calls = parse_edits(edits), []
    for analysis in growing(tmp_path, clocked(6), 3):
        steps_of(analysis.workbench, plan)
        first_calls.append(analysis.simulate(plan).calls[0])
    assert len(set(first_calls)) == 1


@pytest.mark.parametrize("dialect", ["anthropic", "chat"])
@pytest.mark.parametrize(
    "edits",
    [
        *("--move time:turn --sort-tools", "--move note:turn", "--move time:system-end --mark tools", "--sort-keys"),
        *("--round time:hour --unmark all", "--freeze time --append-only --pin-model", "--split note:2"),
        *("--tool-order '<unlisted-tools>,find'", "--freeze note"),
    ],
)
def test_shuffled_tools_and_trims_do_not_restart_a_plan(tmp_path, edits, dialect):
    plan = parse_edits(edits)
    for seed in range(4):
        log = in_dialect(sorted(troubled(seed), key=lambda record: record["timestamp"]), dialect)
        runs = [analysis.simulate(plan) for analysis in growing(tmp_path, log, 5)]
        assert figures(runs[-1]) == figures(analyze(tmp_path, log).simulate(plan))
        assert runs[2] is runs[1]


def test_a_cancelled_simulation_goes_on_later(tmp_path):
    class CancelledError(Exception):
        pass

    log, plan = records([body(turn % 3, line=clock(turn % 40)) for turn in range(300)]), parse_edits("--move time:turn")
    expected = figures(analyze(tmp_path, log).simulate(plan))
    reports = []
    analyze(tmp_path, log).workbench.run(plan, lambda: reports.append(None))

    def cancel_at_the_last():
        reports.pop()
        if not reports:
            raise CancelledError

    analysis = analyze(tmp_path, log)
    with pytest.raises(CancelledError):
        analysis.workbench.run(plan, cancel_at_the_last)
    assert analysis.workbench.remembered(plan) is None
    assert figures(analysis.simulate(plan)) == expected


def test_only_a_text_that_changes_the_sections_has_the_log_read_again(tmp_path):
    def other_agent(text):
        return body(0, system=[{"type": "text", "text": text} | MARK])

    retrieved = [other_agent(f"Answer from these notes.\n{prose(300, at)}") for at in range(5)]
    bodies = [*(body(turn, line=clock(turn)) for turn in range(3)), other_agent("Write a title."), *retrieved]
    analyses = list(growing(tmp_path, log := records(bodies), 2))
    again = [number for number in range(1, len(analyses)) if analyses[number] is not analyses[number - 1]]
    assert again == [5]  # the third text with retrieved notes shows that they vary
    assert analyses[-1].to_dict() == analyze(tmp_path, log).to_dict()
