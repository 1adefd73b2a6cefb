import random

import pytest

from prefixscope.reports.cost_step import FACTORS, split
from prefixscope.reports.trends import largest_step
from tests.builders import CLAUDE, START, analyze, clocked, conversation

USUAL = {"gap": 60, "tokens": 10_000, "hit_rate": 0.9, "model": CLAUDE, "output": 200}
CHANGES = {
    "volume": {"gap": 20},
    "context size": {"tokens": 40_000},
    "misses": {"hit_rate": 0.1},
    "model": {"model": "claude-opus-4-1"},
    "output": {"output": 2_000},
}


def traffic(*phases, jitter=0.0, seed=0):
    """Each phase is a number of requests and what differs from the usual."""
    rng, time, log = random.Random(seed), START, []
    for count, change in phases:
        phase = USUAL | change
        time += phase.get("pause", 0)
        for _ in range(count):
            tokens = round(phase["tokens"] * rng.uniform(1 - jitter, 1 + jitter))
            read = round(tokens * phase["hit_rate"])
            usage = {"input_tokens": tokens - read, "cache_read_input_tokens": read, "output_tokens": phase["output"]}
            messages = [{"role": "user", "content": f"Question {len(log)}"}]
            request = {"model": phase["model"], "max_tokens": 9, "messages": messages}
            log.append({"timestamp": time, "request": request, "response": {"usage": usage}})
            time += rng.expovariate(1 / phase["gap"]) if jitter else phase["gap"]
    return log


@pytest.mark.parametrize("factor", FACTORS)
def test_a_factor_that_changes_alone_gets_the_whole_step(tmp_path, factor):
    step = largest_step(analyze(tmp_path, traffic((70, {}), (90, CHANGES[factor]))))

    assert (step.before.first, step.after.first, step.after.last) == (0, 70, 159)
    assert step.before.cost == pytest.approx(60 * (1_000 * 3 + 9_000 * 0.3 + 200 * 15) / 1e6)
    expected = dict.fromkeys(FACTORS, 0) | {factor: step.after.cost - step.before.cost}
    assert step.parts == pytest.approx(expected, abs=1e-9)
    assert (step.reported, step.dollars, step.with_output, step.period) == (True, True, True, "hour")


def test_mixed_factors_add_up_to_the_billed_difference_in_either_direction(tmp_path):
    everything = {key: value for change in CHANGES.values() for key, value in change.items()}
    analysis = analyze(tmp_path, traffic((60, {}), (180, everything)))
    step = largest_step(analysis)

    billed = [call.reported_cost + call.output_cost for call in analysis.as_sent.calls]
    assert sum(step.parts.values()) == pytest.approx(sum(billed[60:]) - sum(billed[:60]))
    assert all(part > 0 for part in step.parts.values())
    assert split(step.after, step.before) == pytest.approx({name: -part for name, part in step.parts.items()})


@pytest.mark.parametrize("seed", range(6))
def test_noise_is_no_step_and_does_not_hide_one(tmp_path, seed):
    assert largest_step(analyze(tmp_path, traffic((300, {}), jitter=0.6, seed=seed))) is None
    step = largest_step(analyze(tmp_path, traffic((150, {}), (150, CHANGES["misses"]), jitter=0.6, seed=seed)))
    assert abs(step.after.first - 150) < 15
    assert max(step.parts, key=step.parts.get) == "misses"


def test_an_incident_that_was_fixed_shows_its_rise(tmp_path):
    step = largest_step(analyze(tmp_path, traffic((100, {}), (50, CHANGES["misses"]), (100, {}))))
    assert (step.after.first, step.after.last) == (100, 149)


def test_a_fall_is_a_step_too(tmp_path):
    step = largest_step(analyze(tmp_path, traffic((60, CHANGES["misses"]), (60, {}))))
    assert step.parts["misses"] < 0


def test_a_pause_between_recordings_is_not_a_change_of_volume(tmp_path):
    assert largest_step(analyze(tmp_path, traffic((60, {}), (60, {"pause": 200_000})))) is None
    step = largest_step(analyze(tmp_path, traffic((60, {}), (60, {"pause": 200_000, "hit_rate": 0.1}))))
    assert step.parts["volume"] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("days", "period"), [(6, "hour"), (10, "day")])
def test_nights_neither_hide_a_step_nor_make_one(tmp_path, days, period):
    night = {"pause": 86_400 - 20 * 60}
    assert largest_step(analyze(tmp_path, traffic(*[(20, night)] * days))) is None
    halves = [(20, night)] * (days // 2) + [(20, night | CHANGES["misses"])] * (days // 2)
    step = largest_step(analyze(tmp_path, traffic(*halves)))
    assert (step.after.first, step.period) == (10 * days, period)
    assert step.parts["misses"] == pytest.approx(step.after.cost - step.before.cost)


def test_steady_growth_and_short_logs_have_no_step(tmp_path):
    growing = traffic(*((1, {"tokens": 5_000 + 900 * turn}) for turn in range(120)))
    for log in (growing, clocked(30), conversation(1), conversation(7)):
        assert largest_step(analyze(tmp_path, log)) is None


def test_without_times_or_prices_the_step_is_in_computed_tokens_a_request(tmp_path):
    log = traffic((40, {"model": "house"}), (40, {"model": "house", "hit_rate": 0.5}))
    step = largest_step(analyze(tmp_path, [{"request": r["request"], "response": r["response"]} for r in log]))
    assert (step.dollars, step.with_output, step.period) == (False, False, "request")
    assert (step.before.cost, step.after.cost) == pytest.approx((1_000, 5_000))
