"""What happened and what to do, in plain words. All that comes from here is safe to show."""

from rapidfuzz.distance import Prefix

from prefixscope.diagnosis.causes import Blame, Cause
from prefixscope.diagnosis.verdict import Verdict
from prefixscope.prompts.inert import brief, credential_start, inert_line, mask_credentials
from prefixscope.prompts.prompt import HISTORY
from prefixscope.prompts.section_names import TIME
from prefixscope.words import capital

_WORDS: dict[Cause, tuple[str, str]] = {
    Cause.VOLATILE_VALUE: ("{section} changed", "{move} {section} below the history."),
    Cause.SYSTEM_EDITED: (
        "the system text was edited, in {section}",
        "Keep running sessions on the text they began with, and release edits together.",
    ),
    Cause.TOOLS_REORDERED: ("the same tools came in another order", "Sort the tools before sending them."),
    Cause.TOOLS_CHANGED: (
        "the tool {subject} was {how}",
        "Send the same tools in every request, and put what changes in the newest turn.",
    ),
    Cause.KEY_ORDER: ("the same JSON came with its keys in another order", "Serialise it with sorted keys."),
    Cause.HISTORY_EDITED: ("an earlier message changed", "Leave sent messages as they were, and only append."),
    Cause.HISTORY_TRIMMED: (
        "the oldest messages were dropped",
        "Trim rarely and in large steps, or keep the history append-only.",
    ),
    Cause.CONTEXT_MOVED: (
        "injected context left its place",
        "Leave it where it was first sent, and append a new copy only when it changes.",
    ),
    Cause.REASONING_DROPPED: (
        "earlier thinking was removed",
        "Send thinking back unchanged, to a model that keeps it between turns.",
    ),
    Cause.PROMPT_NOT_LOGGED: (
        "reads fell, and the log lacks the text that would say why",
        "Capture whole requests with prefixscope record.",
    ),
    Cause.COLD_START: ("nothing earlier could be reused", "A cold start wastes nothing."),
    Cause.EXPIRED: (
        "the cache had expired ({after}, {before})",
        "Ask for a longer lifetime, if the gaps fit inside it.",
    ),
    Cause.NO_BREAKPOINT: (
        "no cache marker was set",
        "Mark the end of the system text and the newest message.",
    ),
    Cause.BREAKPOINT_MISPLACED: (
        "no marker covered a part that repeats",
        "Put a marker at the end of what repeats: the system text, and the newest message.",
    ),
    Cause.LOOKBACK_EXCEEDED: (
        "the entry was too far behind the marker",
        "Also mark the place where the previous request ended.",
    ),
    Cause.BELOW_MINIMUM: (
        "the shared prefix was too short to be cached ({after}, {before})",
        "Nothing to fix, unless the stable part grows past the minimum.",
    ),
    Cause.CONCURRENT_WRITE: (
        "it was sent before the request that wrote the entry had begun its reply",
        "Send one request first, and the rest after its first token.",
    ),
    Cause.MODEL_CHANGED: ("it went to {after} instead of {before}", "Keep each session on one model."),
    Cause.PARAMETER_CHANGED: ("the parameter {subject} changed", "Keep it the same for a whole session."),
    Cause.CACHE_KEY_CHANGED: ("the {subject} changed", "Give requests that share a prefix the same key."),
    Cause.EVICTED: ("the server had run out of room for it", "Give the server more cache memory or slots."),
    Cause.UNEXPLAINED: (
        "the provider read less than its rules allow ({after}, {before})",
        "Nothing in the request explains it, so no edit helps.",
    ),
}


_LABELS = {
    Cause.TOOLS_REORDERED: "reordered",
    Cause.TOOLS_CHANGED: "tools",
    Cause.HISTORY_EDITED: "edited",
    Cause.HISTORY_TRIMMED: "trimmed",
    Cause.REASONING_DROPPED: "thinking",
    Cause.PROMPT_NOT_LOGGED: "not logged",
    Cause.COLD_START: "cold",
    Cause.NO_BREAKPOINT: "no marker",
    Cause.BREAKPOINT_MISPLACED: "marker",
    Cause.LOOKBACK_EXCEEDED: "lookback",
    Cause.BELOW_MINIMUM: "too short",
    Cause.CONCURRENT_WRITE: "too soon",
    Cause.MODEL_CHANGED: "model",
    Cause.CACHE_KEY_CHANGED: "cache key",
    Cause.KEY_ORDER: "key order",
}


def short_label(blame: Blame) -> str:
    """A word or two, for a list of requests."""
    if blame.expected:
        return "compacted"
    return inert_line(_LABELS.get(blame.cause) or blame.section or blame.subject or blame.cause.value)


def what_happened(blame: Blame) -> str:
    if blame.expected:
        return "the history was compacted"
    if blame.cause is Cause.VOLATILE_VALUE and blame.section == TIME:
        return "the clock changed"
    if blame.cause is Cause.TOOLS_CHANGED and blame.others:
        return _fill(f"the tool list changed ({{subject}} and {blame.others} more)", blame, "")
    return _fill(_WORDS[blame.cause][0], blame, "")


def what_to_do(blame: Blame, verb: str = "Move") -> str:
    if blame.expected:
        return "That is expected: a compaction pays once for a shorter prompt."
    movable = blame.cause is Cause.HISTORY_EDITED and blame.section != HISTORY
    return _fill(_WORDS[Cause.CONTEXT_MOVED if movable else blame.cause][1], blame, verb)


def _fill(words: str, blame: Blame, verb: str) -> str:
    how = "changed" if blame.before and blame.after else "added" if blame.after else "removed"
    fields = {"before": brief(blame.before, 80), "after": brief(blame.after, 80), "how": how, "move": verb}
    return inert_line(words.format(section=f'"{blame.section}"', subject=brief(blame.subject, 60), **fields))


def sentence(verdict: Verdict, verb: str = "Move", short: bool = False) -> str:
    """One request's story. `verb` is how the reader moves a section."""
    call, states = verdict.call, verdict.states
    about = "" if call.route.exact else "~"
    if not verdict.blames:
        text = _without_cause(verdict)
    elif not verdict.is_break:
        text = "Cold start: nothing earlier could be reused, so nothing was wasted."
    else:
        first, *others = verdict.blames
        divergence = verdict.divergence if verdict.is_change(first) else None
        story = what_happened(first)
        text = f"Token {about}{divergence.token:,}: {story}." if divergence else f"{capital(story)}."
        if others and short:
            text += f" Also: {', '.join(dict.fromkeys(map(short_label, others[:4])))}."
        elif others:
            text += f" Also, {' and '.join(map(what_happened, others[:2]))}{', and more' * (len(others) > 2)}."
        if verdict.wasted_tokens:
            again = "paid for again" if call.route.rules.hosted else "computed again"
            text += f" {about}{verdict.wasted_tokens:,} tokens were {again}."
        text += f" {what_to_do(first, verb)}"
    if call.request.logged and call.request.unseen:
        text += f" The log does not show {' or '.join(call.request.unseen)}."
    if call.request.provider_diagnosis and (verdict.reported or not states.read):
        text += f" The provider says: {brief(call.request.provider_diagnosis, 80)}."
    return text


def _without_cause(verdict: Verdict) -> str:
    call, read = verdict.call, verdict.states.read
    share = f"{read:,} of {call.total:,} tokens were read from the cache"
    if not call.route.caches:
        return "This model has no prompt cache, or the request turned it off."
    if verdict.compared is None:
        return f"The cache was already warm: {share}."
    if not read:
        return "Too little is shared with earlier requests for this cache to serve."
    if not verdict.continues:
        return f"A new conversation reuses the shared opening: {share}."
    return f"Healthy: the request only adds to #{verdict.compared.request.number}, and {share}."


def evidence(before: str, after: str, offset: int | None = None, width: int = 72) -> tuple[str, str]:
    """Two excerpts of one line each, around the first difference."""
    at = Prefix.similarity(before, after) if offset is None else offset
    start = max(after.rfind("\n", 0, at) + 1, at - width // 2)
    return _excerpt(before, start, at, width), _excerpt(after, start, at, width)


def signed_evidence(before: str, after: str, offset: int | None = None) -> list[str]:
    """As the two lines of a diff."""
    return [f"{sign} {side or '(nothing)'}" for sign, side in zip("-+", evidence(before, after, offset), strict=True)]


def _excerpt(text: str, start: int, at: int, width: int) -> str:
    margin = credential_start(text, start)
    shown = mask_credentials(text[margin : start + width + 200])[start - margin :][:width]
    line_end = shown.find("\n", max(at - start + 1, width // 3))
    cut = line_end < 0 and start + width < len(text)
    lead = "…" if 0 < start < len(text) and text[start - 1] != "\n" else ""
    return lead + inert_line(shown[:line_end] if line_end >= 0 else shown) + "…" * cut
