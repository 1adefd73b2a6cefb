from pathlib import Path
from typing import Any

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


@click.command("simulate", cls=TakesEdits)
@words_argument
@click.option("--best", is_flag=True, help="Search for the cheapest layout that the provider allows.")
@click.option("--write", type=Path, metavar="OUT.jsonl", help="Write the edited requests.")
@click.option("--save-plan", type=Path, metavar="FILE", help="Save the edits as a plan.")
@force_option
@json_option
@analysis_options
def command(
    words: tuple[str, ...],
    best: bool,
    write: Path | None,
    save_plan: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Show what edits to the prompts would save."""
    from prefixscope.output import check_output, write_output
    from prefixscope.whatif.plan import plan_text

    plan, logs = plan_and_logs(words, best)
    for path in filter(None, (write, save_plan)):
        check_output(path, logs, force)
    analysis = load(logs, **options)
    from prefixscope.prompts.inert import inert_line
    from prefixscope.reports import text
    from prefixscope.whatif.rewrite import native_line
    from prefixscope.whatif.search import alternatives, steps_of

    plan = analysis.best_plan() if best else plan
    steps = steps_of(analysis.workbench, plan)
    simulation = analysis.simulate(plan)
    offers = alternatives(analysis.workbench, analysis.findings) if best else []
    if write:
        write_output(write, map(native_line, analysis.edited_exchanges(simulation)), logs, force)
        count = sum(request.logged for request in analysis.log.requests)
        click.echo(f"Wrote {count:,} of {len(analysis.verdicts):,} requests to {inert_line(str(write))}.", err=True)
    if save_plan:
        write_output(save_plan, [plan_text(plan).encode(errors="replace")], logs, force)
    if as_json:
        others = [{"plan": list(run.plan[0].arguments), "saved_usd": run.saving} for run in offers]
        print_json(text.simulation_dict(simulation, steps) | ({"alternatives": others} if best else {}))
    else:
        print_lines([*text.simulate_lines(analysis, simulation, steps), *text.offer_lines(analysis, offers)])
