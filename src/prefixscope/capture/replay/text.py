"""What `replay` prints before, during and after a run."""

from collections.abc import Iterator, Sequence

from prefixscope.analysis import Analysis
from prefixscope.capture.replay.destination import Destination
from prefixscope.capture.replay.measurement import Estimate, Measurement, Row
from prefixscope.capture.replay.outgoing import Outbox
from prefixscope.capture.replay.sender import Outcome
from prefixscope.dialects.usage import read_usage
from prefixscope.prompts.inert import inert_line
from prefixscope.words import UNKNOWN, counted, money, percent, seconds

_COLUMNS = "{:>6}{:>10}{:>13}{:>10}{:>13}{:>10}"
_NOTABLE_GAP = 0.005
_TOTAL_COLUMNS = "{:10}{:>9}{:>13}{:>19}   {}"


def left_out_lines(outbox: Outbox) -> list[str]:
    return [f"{counted(count, 'request')} left out: {reason}" for reason, count in outbox.left_out.items()]


def caution_lines(analysis: Analysis, outbox: Outbox, keep_pace: bool) -> Iterator[str]:
    """How the replay differs from the traffic that was logged."""
    if analysis.log.losses:
        yield f"This log format does not keep {' or '.join(sorted(analysis.log.losses))}; only what it has is sent."
    verdicts = (analysis.verdicts[outgoing.number - 1] for outgoing in outbox.requests)
    if not keep_pace and (expired := sum("expired" in verdict.causes for verdict in verdicts)):
        yield f"Idle gaps are skipped, so the expiry that {counted(expired, 'request')} met needs --keep-pace to recur."


def intent_line(outbox: Outbox, destination: Destination, offsets: Sequence[float]) -> str:
    key = f", with the key in {destination.variable}" * bool(destination.key)
    pace = f", over {seconds(offsets[-1])}" * bool(offsets[-1])
    return f"Replaying {counted(len(outbox.requests), 'request')} to {destination.name}{key}{pace}."


def estimate_line(estimate: Estimate, server_tools: bool) -> str:
    line = f"Estimated cost: {money(estimate.cost)} for ~{estimate.tokens:,} input tokens and capped replies"
    if estimate.cost is None:
        line += "; no price is known for the model"
    elif money(estimate.cost_without_reads) != money(estimate.cost):
        line += f"; {money(estimate.cost_without_reads)} if nothing is read from the cache"
    return line + "." + " Server-side tools may run, with the log's credentials, and cost extra." * server_tools


def progress_line(outcome: Outcome, done: int, total: int) -> str:
    start = f"[{done}/{total}] #{outcome.outgoing.number}"
    if outcome.exchange is None:
        return f"{start} failed: {outcome.error}"
    usage = read_usage(outcome.exchange.response or {})
    read = f"{usage.read:,} of {usage.input:,} tokens" if usage and usage.read is not None else UNKNOWN
    return f"{start} read {read}, first token {_time(outcome.exchange.ttft_ms)}"


def result_lines(measurement: Measurement, destination: Destination) -> Iterator[str]:
    if (analysis := measurement.analysis) is None:
        yield f"{destination.name} answered no request, so nothing was measured."
        return
    models = inert_line(", ".join(model[:48] for model in list(analysis.tokens_by_model)[:3]))
    answered = f"{counted(len(measurement.answered), 'request')} answered"
    yield " · ".join((destination.name, answered, models, f"rules: {', '.join(analysis.rule_names)}"))
    yield ""
    yield f"{'':16}{'tokens read':>23}{'first token':>23}"
    yield _COLUMNS.format("#", "input", "predicted", "measured", "predicted", "measured")
    yield from (_row_line(row, analysis.about) for row in measurement.rows)
    yield ""
    last = "computed" if analysis.self_hosted else "input cost"
    yield _TOTAL_COLUMNS.format("", "hit rate", "read", "mean first token", last)
    for name, totals, ttft_ms in (
        ("Predicted", measurement.predicted, measurement.predicted_ttft_ms),
        ("Measured", measurement.measured, measurement.measured_ttft_ms),
    ):
        rate, read, cost = (UNKNOWN,) * 3
        if totals.requests:
            rate, read = f"{totals.hit_rate:.1%}", f"{totals.read:,}"
            cost = f"{totals.computed:,} tokens" if analysis.self_hosted else money(totals.cost)
        yield _TOTAL_COLUMNS.format(name, rate, read, _time(ttft_ms), cost)
    yield ""
    yield from _notes(measurement, analysis, destination)


def _row_line(row: Row, about: str) -> str:
    call, outcome = row.call, row.outcome
    if call is None:
        return f"{outcome.outgoing.number:>6}   failed: {outcome.error}"
    return _COLUMNS.format(
        outcome.outgoing.number,
        f"{'' if call.request.usage else about}{call.total:,}",
        f"{call.read:,}",
        UNKNOWN if call.reported_read is None else f"{call.reported_read:,}",
        _time(row.predicted_ttft_ms),
        _time(row.measured_ttft_ms),
    ) + f"   attempt {outcome.attempts}" * (outcome.attempts > 1)


def _notes(measurement: Measurement, analysis: Analysis, destination: Destination) -> Iterator[str]:
    measured = measurement.measured.requests
    if measured:
        judged, share = counted(measured, "request"), percent(measurement.agreeing / measured)
        yield f"Predicted and measured reads agree on {measurement.agreeing:,} of {judged} ({share})."
    if silent := len(measurement.answered) - measured:
        yield (
            f"The server reported no cache reads for {counted(silent, 'request')}"
            f"{', which the totals leave out' * bool(measured)}. "
            "vLLM needs --enable-prompt-tokens-details, and SGLang --enable-cache-report."
        )
    if measurement.started_warm:
        yield "The first request was read from the cache: it was warm, and the prediction starts from an empty one."
    if any(row.outcome.attempts > 1 for row in measurement.answered):
        yield "A request that was tried again may have read what its failed attempt stored."
    rules = [route.rules for route in analysis.log.routes.values()]
    if measurement.predicted_ttft_ms is not None and not all(each.prefill_rate for each in rules):
        yield "Each time is predicted from the speed of the requests before it; the means leave out the first."
    if abs(measurement.as_logged.hit_rate - analysis.predicted.hit_rate) >= _NOTABLE_GAP:
        yield f"With the log's own model, times and replies, simulate predicts {measurement.as_logged.hit_rate:.1%}."
    if not analysis.log.routes.forced and not destination.is_provider and any(each.hosted for each in rules):
        yield "The rules were chosen by the model's name. If this server has a cache of its own, name it with --rules."


def _time(milliseconds: float | None) -> str:
    return seconds(None if milliseconds is None else milliseconds / 1000)
