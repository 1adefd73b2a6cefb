"""What a reader must know to trust a log's figures."""

from collections.abc import Iterator

from prefixscope.analysis import Analysis
from prefixscope.caches.rules import IDEAL, default_settings_path
from prefixscope.prompts.inert import brief, inert_line
from prefixscope.words import capital, counted, listed

_MOST_LISTED = 10


def record_faults(analysis: Analysis) -> list[str]:
    """Where records were skipped or only partly read. These lines name files, so no export has them."""
    log = analysis.log
    lines = [f"{record.origin}: skipped: {record.reason}" for record in log.skipped[:_MOST_LISTED]]
    lines += [f"{record.origin}: only its usage counts: {record.reason}" for record in log.damaged[:_MOST_LISTED]]
    more = len(log.skipped) + len(log.damaged) - len(lines)
    return [*map(inert_line, lines), *[f"and {more:,} more; report --json lists them all"] * bool(more)]


def record_command(analysis: Analysis) -> str:
    """The command that would capture the prompts of a log that has only usage."""
    rules = analysis.as_sent.calls[-1].route.rules.name
    upstream, program = {
        "anthropic": ("https://api.anthropic.com", "claude"),
        "deepseek": ("https://api.deepseek.com", "YOUR_PROGRAM"),
        "openai": ("https://api.openai.com", "YOUR_PROGRAM"),
    }.get(rules, ("URL", "YOUR_PROGRAM"))
    return f"prefixscope record --upstream {upstream} -o calls.jsonl -- {program}"


def notices(analysis: Analysis) -> Iterator[str]:
    log = analysis.log
    requests = log.requests
    models = {setup.model: route.rules for setup, route in log.routes.items()}

    def named(models: list[str]) -> str:
        return listed([brief(model, 60) for model in models], 3)

    if untimed := sum(not request.timed for request in requests):
        whole = untimed == len(requests)
        yield (
            "The log has no times: file order counts, nothing expires, and prices are today's."
            if whole
            else f"{counted(untimed, 'request')} without a time took that of the one before."
        )
    if bare := sum(not request.logged for request in requests):
        apart = " to others of its kind, and shares nothing with a logged prompt" * (bare < len(requests))
        yield (
            f"{counted(bare, 'request')} with usage but no prompt: predictions assume that each only appends{apart}. "
            f"To see why reads fall: {record_command(analysis)}"
        )
    if 0 < (reported := analysis.reported.requests) < len(requests):
        yield f"Reported figures cover {reported:,} of {len(requests):,} requests; the log gives no reads for the rest."
    if partial := [request for request in requests if request.logged and request.unseen]:
        parts = dict.fromkeys(part for request in partial for part in request.unseen)
        yield f"For {counted(len(partial), 'request')} the log does not show {' or '.join(parts)}."
    if lost := sorted(loss for loss in log.losses if all(loss not in request.unseen for request in partial[:1])):
        yield f"This log format does not keep {' or '.join(lost)}; that is never blamed as a cause."
    yield from (inert_line(capital(note).rstrip(".") + ".") for note in list(log.notes)[:_MOST_LISTED])
    if not log.routes.forced and (unknown := [model for model, rules in models.items() if rules.name == IDEAL]):
        yield f"No cache rules are known for {named(unknown)}, so the ideal cache is assumed; choose with --rules."
    for model, rules in models.items():
        if rules.assumed:
            yield f"For {named([model])} this assumes {rules.assumed}."
    if any(rules.upper_bound for rules in models.values()):
        yield "Gemini's hits are best effort: predicted reads are an upper bound under its documented rules."
    if analysis.predicted.unpriced and any(rules.hosted for rules in models.values()):
        unpriced = list(dict.fromkeys(call.prompt.setup.model for call in analysis.as_sent.calls if not call.tariff))
        yield (
            f"No price is known for {named(unpriced)}. Set one under [[models]] in {default_settings_path()}: "
            'match = "NAME" and price = { input = 3.0, read = 0.3 }, in dollars for a million tokens.'
        )
    if analysis.self_hosted and analysis.prefill_seconds(1) is None:
        yield f"Prefill time is unknown: the log has no timings. Set prefill_rate in {default_settings_path()}."
    if not all(route.exact for route in log.routes.values()):
        calibrated = any(request.usage for request in requests)
        yield f"Counts marked ~ are estimates{', calibrated to reported totals' * calibrated}."
