"""A log that grows gives the figures that it would give if it were opened whole."""

import pytest

from prefixscope.following import Follower
from prefixscope.whatif.plan import parse_edits
from tests.builders import MARK, analyze, body, clock, in_dialect, prose, records, troubled, write_log

CONVERSATIONAL = (
    *("--move time:turn --sort-tools", "--move note:turn", "--move time:system-end --mark tools", "--sort-keys"),
    *(
        "--round time:hour --unmark all",
        "--freeze time --append-only --pin-model",
        "--tool-order '<unlisted-tools>,find'",
    ),
)
WHOLE_LOG = ("--mount-tools", "--lift delegate", "--edit persona@3:patient=>kind", "--mark before=time")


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


@pytest.mark.parametrize("dialect", ["anthropic", "chat"])
@pytest.mark.parametrize("edits", [*CONVERSATIONAL, *WHOLE_LOG])
def test_a_plan_keeps_up_with_the_log(tmp_path, edits, dialect):
    plan = parse_edits(edits)
    for seed in range(4):
        log = sorted(troubled(seed), key=lambda record: record["timestamp"])
        # A session without the clock shares its opening with those from which the plan takes it.
        log += [
            record | {"timestamp": log[-1]["timestamp"]}
            for record in records([body(0, "c"), body(1, "c")], session="c")
        ]
        log = in_dialect(log, dialect)
        runs = [analysis.simulate(plan) for analysis in growing(tmp_path, log, 5)]
        assert figures(runs[-1]) == figures(analyze(tmp_path, log).simulate(plan))
        assert (runs[2] is runs[1]) == (edits in CONVERSATIONAL)


def test_only_a_text_that_changes_the_sections_has_the_log_read_again(tmp_path):
    def other_agent(text):
        return body(0, system=[{"type": "text", "text": text} | MARK])

    retrieved = [other_agent(f"Answer from these notes.\n{prose(300, at)}") for at in range(5)]
    bodies = [*(body(turn, line=clock(turn)) for turn in range(3)), other_agent("Write a title."), *retrieved]
    analyses = list(growing(tmp_path, log := records(bodies), 2))
    again = [number for number in range(1, len(analyses)) if analyses[number] is not analyses[number - 1]]
    assert again == [5]  # the third text with retrieved notes shows that they vary
    assert analyses[-1].to_dict() == analyze(tmp_path, log).to_dict()
