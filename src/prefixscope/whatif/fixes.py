"""The plan that answers a finding."""

from prefixscope.diagnosis.causes import Cause
from prefixscope.diagnosis.findings import Finding
from prefixscope.prompts.prompt import HISTORY, Prompt
from prefixscope.whatif.edit import Bench
from prefixscope.whatif.layout import SYSTEM_END, TURN
from prefixscope.whatif.markers import ALL, PREVIOUS_TURN, Lifetime, Mark, Unmark
from prefixscope.whatif.move import Move
from prefixscope.whatif.plan import Plan
from prefixscope.whatif.sessions import AppendOnly, PinModel, PinParameters, ShareOpening
from prefixscope.whatif.tools import Lift, MountTools, SortKeys, SortTools, description_of
from prefixscope.whatif.values import Freeze

_FIXED: dict[Cause, Plan] = {
    Cause.TOOLS_REORDERED: (SortTools(),),
    Cause.KEY_ORDER: (SortKeys(),),
    Cause.HISTORY_TRIMMED: (AppendOnly(),),
    Cause.REASONING_DROPPED: (AppendOnly(),),
    Cause.MODEL_CHANGED: (PinModel(),),
    Cause.PARAMETER_CHANGED: (PinParameters(),),
    Cause.CACHE_KEY_CHANGED: (PinParameters(),),
}


def fix_for(finding: Finding, bench: Bench) -> Plan:
    """Empty where no edit of the prompts helps."""
    verdict, blame, section = finding.worst, finding.blame, finding.section or HISTORY
    call = verdict.call
    movable = section in bench.sections
    if not call.request.logged and finding.cause not in (Cause.EXPIRED, Cause.MODEL_CHANGED):
        return ()
    match finding.cause:
        case Cause.VOLATILE_VALUE | Cause.CONTEXT_MOVED | Cause.HISTORY_EDITED:
            return (Move((section,), TURN),) if movable else (AppendOnly(),)
        case Cause.SYSTEM_EDITED:
            sections = {change.section for change in verdict.blames}
            if not verdict.continues or "tools" in sections:
                return (ShareOpening(),)
            return (Freeze(section),) if movable else ()
        case Cause.TOOLS_CHANGED:
            versions = [
                description_of(tool)
                for either in (verdict.compared, call)
                for tool in (either.prompt.opening.tools if either else ())
                if tool.name == blame.subject
            ]
            if len(versions) == 2:
                return (Lift(blame.subject),) if versions[0] != versions[1] else (Freeze(section),)
            same_session = verdict.compared and verdict.compared.request.session_id == call.request.session_id
            same_agent = verdict.continues and same_session and Cause.SYSTEM_EDITED not in verdict.causes
            return (MountTools(),) if same_agent else (ShareOpening(),)
        case Cause.EXPIRED:
            longest = max(call.route.rules.retention.items(), key=lambda pair: pair[1], default=None)
            return (Lifetime(longest[0]),) if longest and longest[1] > call.route.lifetime else ()
        case Cause.NO_BREAKPOINT | Cause.BREAKPOINT_MISPLACED:
            return _marking(bench, (SYSTEM_END, TURN))
        case Cause.LOOKBACK_EXCEEDED:
            return _marking(bench, (SYSTEM_END, PREVIOUS_TURN, TURN))
    return _FIXED.get(finding.cause, ())


def _marking(bench: Bench, places: tuple[str, ...]) -> Plan:
    """Markers at these places, with the present ones removed first if some request has no room for more."""
    limit = min(route.rules.most_markers for route in bench.routes.values())
    crowded = any(_marker_count(request.prompt) + len(places) > limit for request in bench.requests)
    return (*([Unmark(ALL)] if crowded else []), *map(Mark, places))


def _marker_count(prompt: Prompt) -> int:
    """Leaving out those on the system text's end and the newest turn, which the fix would only repeat."""
    opening = [depth for depth, _ in prompt.opening.marks if depth != len(prompt.opening.blocks)]
    return len(opening) + len([depth for depth, _ in prompt.marks if depth != len(prompt.history)])
