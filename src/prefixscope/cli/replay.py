"""`prefixscope replay`: send a log to a real server."""

import os
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prefixscope.cli._edits import TakesEdits, plan_and_logs, words_argument
from prefixscope.cli._shared import (
    analysis_options,
    force_option,
    json_option,
    load,
    print_json,
    print_lines,
)
from prefixscope.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from prefixscope.capture.replay.outgoing import Outgoing
    from prefixscope.capture.replay.sender import Outcome, Sender

_say = partial(click.echo, err=True)
_CTRL_C = 130


@click.command("replay", cls=TakesEdits)
@words_argument
@click.option("--to", "address", required=True, metavar="URL", help="The base URL of the model server.")
@click.option("--best", is_flag=True, help="Send the log under the plan that `simulate --best` finds.")
@click.option("--model", metavar="NAME", help="Ask for this model instead of the log's.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Send only the first N requests.")
@click.option("--keep-pace", is_flag=True, help="Wait between requests as long as the log did.")
@click.option(
    "--max-tokens", "cap", type=click.IntRange(1), default=16, metavar="N", help="The cap on each reply.  [default: 16]"
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=120,
    metavar="SECONDS",
    help="How long one attempt may take.  [default: 120]",
)
@click.option(
    "--server-tools", is_flag=True, help="Also send requests with search, code or MCP tools, and their tokens."
)
@click.option("-y", "--yes", is_flag=True, help="Send to another machine without asking.")
@click.option("-o", "--output", type=Path, metavar="OUT.jsonl", help="Log each answered call as it ends.")
@force_option
@json_option
@analysis_options
def command(
    words: tuple[str, ...],
    address: str,
    best: bool,
    model: str | None,
    limit: int | None,
    keep_pace: bool,
    cap: int,
    timeout: int,
    server_tools: bool,
    yes: bool,
    output: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Send a log to a real server, and set measured cache reads beside predicted ones.

    A provider's own host gets the key in its usual variable, such as ANTHROPIC_API_KEY. Any other host gets only
    PREFIXSCOPE_API_KEY. Unless the server is on this machine, the cost is shown first and must be confirmed.

    \b
      prefixscope replay calls.jsonl --to http://127.0.0.1:8080 --best
    """
    from prefixscope.analysis import SCHEMA, Analysis
    from prefixscope.capture.replay import text
    from prefixscope.capture.replay.destination import Destination
    from prefixscope.capture.replay.measurement import Estimate, Measurement, offsets_of
    from prefixscope.capture.replay.outgoing import Outbox, Shaping
    from prefixscope.capture.replay.sender import INTERRUPTED, Sender
    from prefixscope.output import check_output
    from prefixscope.prompts.inert import inert_line
    from prefixscope.whatif.plan import arguments_of

    plan, logs = plan_and_logs(words, best)
    destination = Destination(address, os.environ)
    if output:
        check_output(output, logs, force)
    analysis = load(logs, **options)
    simulation = analysis.simulate(analysis.best_plan() if best else plan)
    shaping = Shaping(cap=cap, model=model, server_tools=server_tools, limit=limit)
    outbox = Outbox(simulation.calls, analysis.edited_exchanges(simulation), destination, shaping)
    if not outbox.requests:
        raise InputError(f"nothing to send. {'. '.join(text.left_out_lines(outbox))}")
    offsets = offsets_of(outbox.requests, keep_pace)
    edits = arguments_of(simulation.plan)
    if edits or best:
        _say(f"Plan: {inert_line(shlex.join(edits)) or 'none saves anything'}")
    for line in (*text.left_out_lines(outbox), *text.caution_lines(analysis, outbox, keep_pace)):
        _say(line)
    _say(text.intent_line(outbox, destination, offsets))
    analyse = partial(Analysis, **options)
    if not destination.is_loopback:
        _say(text.estimate_line(Estimate(outbox.requests, offsets, analyse), server_tools))
        if not yes:
            _confirm(destination.name)

    sender = Sender(destination, timeout, _say)
    _send(sender, outbox.requests, offsets, output)
    measurement = Measurement(sender.outcomes, analyse)
    if as_json:
        run = {"destination": destination.name, "plan": edits, "stopped": sender.stopped, "left_out": outbox.left_out}
        print_json({"schema": SCHEMA} | run | measurement.to_dict())
    else:
        print_lines(text.result_lines(measurement, destination))
    if sender.stopped:
        _say(f"Stopped after {len(sender.outcomes):,} of {len(outbox.requests):,}: {sender.stopped}.")
    sys.exit(_CTRL_C if sender.stopped == INTERRUPTED else int(len(measurement.answered) < len(outbox.requests)))


def _confirm(name: str) -> None:
    if not _has_terminal():
        raise InputError(f"{name} is not this machine, and there is no terminal to ask on; add --yes to send")
    click.confirm("Send the log's prompts there?", abort=True, err=True)


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def _send(sender: "Sender", requests: "Sequence[Outgoing]", offsets: "Sequence[float]", output: Path | None) -> None:
    from prefixscope.capture.journal import Journal
    from prefixscope.capture.replay.text import progress_line

    journal = Journal(output, _say, afresh=True) if output else None

    def done(outcome: "Outcome") -> None:
        if journal and outcome.exchange:
            journal.add(outcome.call).result()
        _say(progress_line(outcome, len(sender.outcomes), len(requests)))

    try:
        sender.run(requests, offsets, done)
    finally:
        if journal:
            journal.close()
