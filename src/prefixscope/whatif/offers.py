"""The edits worth offering for a log, and for one of its sections."""

from collections.abc import Iterator, Sequence

from prefixscope.diagnosis.findings import Finding
from prefixscope.prompts.prompt import TOOLS
from prefixscope.prompts.section_names import TIME
from prefixscope.whatif.edit import Edit
from prefixscope.whatif.fixes import fix_for
from prefixscope.whatif.layout import BEFORE, SYSTEM_END, TURN
from prefixscope.whatif.markers import ALL, PREVIOUS_TURN, Lifetime, Mark, Unmark, offered_lifetimes
from prefixscope.whatif.move import Move
from prefixscope.whatif.sessions import AppendOnly, PinModel, PinParameters, ShareOpening
from prefixscope.whatif.simulation import Simulation
from prefixscope.whatif.tools import MountTools, SortKeys, SortTools
from prefixscope.whatif.values import Freeze, Round


def offers(simulation: Simulation, findings: Sequence[Finding], section: str | None) -> list[Edit]:
    """The findings' fixes first; none that the plan has already."""
    fixes = (edit for finding in findings[:8] for edit in fix_for(finding, simulation.as_sent.bench))
    found = dict.fromkeys((*fixes, *_general(simulation, section)))
    return [edit for edit in found if edit not in simulation.plan]


def _general(simulation: Simulation, section: str | None) -> Iterator[Edit]:
    bench = simulation.bench
    marked = any(route.rules.kind == "breakpoint" for route in bench.routes.values())
    sections = [name for name in (section, *sorted(bench.varying)[:4]) if name in bench.sections and name != TOOLS]
    for name in dict.fromkeys(filter(None, sections)):
        yield from (Move((name,), place) for place in (TURN, SYSTEM_END))
        yield from (Round(name, unit) for unit in ("minute", "hour", "day") if name == TIME)
        yield from [Freeze(name), *[Mark(BEFORE + name)] * marked]
    yield from map(Lifetime, offered_lifetimes(bench, simulation.prompts))
    if any(request.logged for request in bench.requests):
        yield from (SortTools(), MountTools(), SortKeys()) if TOOLS in bench.sections else ()
        yield from (*map(Mark, (TOOLS, SYSTEM_END, PREVIOUS_TURN, TURN)), Unmark(ALL)) if marked else ()
        yield from (AppendOnly(), PinParameters(), ShareOpening())
    yield PinModel()
