"""The inventory as Markdown, for a wiki or a review."""

import math
from collections.abc import Iterator

from prefixscope.analysis import Analysis
from prefixscope.diagnosis.advice import evidence, what_happened, what_to_do
from prefixscope.diagnosis.findings import Finding
from prefixscope.prompts.inert import inert
from prefixscope.prompts.prompt import HISTORY, TOOLS
from prefixscope.prompts.section_names import MAY_VARY
from prefixscope.reports.inventory import PromptInventory, Section, Version, inventory, tokens_of
from prefixscope.reports.markup import code, escaped, fenced, table
from prefixscope.reports.notices import notices
from prefixscope.reports.text import title, waste
from prefixscope.words import UNKNOWN, counted

_MOST_PROMPTS = 10
_MOST_LINES = 20
_MOST_CHARACTERS = 2_000
_MOST_EXAMPLES = 3


def inventory_lines(analysis: Analysis, full: bool = False) -> Iterator[str]:
    """`full` shows every prompt and the whole of every section."""
    prompts = inventory(analysis)
    yield from ("# Prompt inventory", "", escaped(title(analysis)), "")
    if not prompts:
        yield from ("The log does not show any prompt.", "")
    elif len(prompts) > 1:
        openings = counted(sum(prompt.openings for prompt in prompts), "distinct opening")
        yield from (f"The log has {len(prompts):,} different prompts, with {openings} in all.", "")
    shown = prompts if full else prompts[:_MOST_PROMPTS]
    for number, prompt in enumerate(shown, 1):
        name = f"Prompt {number}" if len(prompts) > 1 else "The prompt"
        yield from (f"## {name}: {counted(len(prompt.calls), 'request')}", "")
        yield from _prompt_lines(analysis, prompt, full)
    if len(shown) < len(prompts):
        yield from (f"`--full` also shows the other {len(prompts) - len(shown):,}.", "")
    if notes := [f"- {escaped(notice)}" for notice in notices(analysis)]:
        yield from ("## Notes", "", *notes)


def _prompt_lines(analysis: Analysis, prompt: PromptInventory, full: bool) -> Iterator[str]:
    history = _range(analysis, prompt.history_tokens)
    rows = [
        (code(section.name), _range(analysis, section.tokens), f"{len(section.versions):,}", _summary(section))
        for section in prompt.sections
    ]
    broken = any(not finding.expected for finding in prompt.history_findings)
    rows.append((code(HISTORY), history, "", "**Breaks the cache**" if broken else "Grows at its end"))
    yield from table(("Section", "Tokens", "Versions", "Cache effect"), rows, right=(1, 2))
    yield from ("", _openings(prompt), "")
    if prompt.other_findings:
        yield from (f"**Apart from the sections.** {_breaks(analysis, prompt.other_findings)}", "")
    for section in prompt.sections:
        yield from (f"### {code(section.name)}", "")
        yield from _content(analysis, section, full)
        yield from (f"**Tokens.** {_range(analysis, section.tokens)}{_frequency(prompt, section)}.", "")
        yield from (f"**Cache effect.** {_effect(analysis, section)}", "")
    yield from (f"### {code(HISTORY)}", "")
    yield from ("**What the model sees.** The conversation: messages, tool calls and their results.", "")
    yield from (f"**Tokens.** {history} in a request.", "")
    growth = "It grows at its end, which leaves the earlier tokens reusable as long as the opening stays the same."
    yield from (f"**Cache effect.** {_breaks(analysis, prompt.history_findings) or growth}", "")


def _range(analysis: Analysis, tokens: tuple[int, int]) -> str:
    return escaped(analysis.about) + " to ".join(f"{count:,}" for count in dict.fromkeys(tokens))


def _openings(prompt: PromptInventory) -> str:
    text = f"**{counted(prompt.openings, 'distinct opening')}** (the tools and the system text)."
    if prompt.openings == 1:
        return f"{text} Every request starts with the same tokens."
    text += " Each needs a cache entry of its own."
    if not (varied := prompt.multipliers):
        return f"{text} They differ only in the order of their sections, or in how those are cut into blocks."
    factors = " × ".join(f"{code(section.name)} ({_forms(section)})" for section in varied)
    possible = math.prod(section.forms for section in varied)
    product = f", which allows {possible:,}" if len(varied) > 1 and possible < 10**9 else ""
    return f"{text} They are multiplied by {factors}{product}."


def _forms(section: Section) -> str:
    if not section.absent:
        return counted(section.forms, "version")
    return "on or off" if section.forms == 2 else f"{len(section.versions):,} versions, or off"


def _frequency(prompt: PromptInventory, section: Section) -> str:
    if section.in_messages:
        return f" each time, in {counted(section.versions.total(), 'message')}; these count in the history too"
    if section.absent:
        return f", in {section.versions.total():,} of {counted(len(prompt.calls), 'request')}"
    return ", in every request"


def _content(analysis: Analysis, section: Section, full: bool) -> Iterator[str]:
    usual, count = section.usual, len(section.versions)
    which = f" {'The commonest' if section.versions[usual] > 1 else 'The first'} of {count:,} versions:" * (count > 1)
    yield from (f"**What the model sees.**{which}", "")
    if section.name == TOOLS:
        rows = [(code(tool.name), _range(analysis, (tokens_of((tool,)),) * 2)) for tool in usual]
        yield from (*table(("Tool", "Tokens"), rows, right=(1,)), "")
    if section.name != TOOLS or full:
        text = inert(("\n" if section.name == TOOLS else "").join(piece.text for piece in usual).strip("\n"))
        shown = text if full else "\n".join(text[:_MOST_CHARACTERS].split("\n")[:_MOST_LINES])
        yield from (fenced(shown.rstrip()), "")
        if more := len(text) - len(shown):
            yield from (f"`--full` shows the other {counted(more, 'character')}.", "")
    if others := [version for version, _ in section.versions.most_common(_MOST_EXAMPLES + 1)[1:]]:
        yield from ("Where others differ:", "")
        yield from (*(f"- {code(_difference(section, version))}" for version in others), "")


def _difference(section: Section, version: Version) -> str:
    sides = (section.usual, version)
    names = [", ".join(piece.name for piece in side) for side in sides]
    texts = ["".join(piece.text for piece in side) for side in sides]
    before, after = names if section.name == TOOLS and names[0] != names[1] else texts
    return evidence(before, after)[1].strip() or "(it ends sooner)"


def _summary(section: Section) -> str:
    if any(not finding.expected for finding in section.findings):
        constant = section.forms == 1 and not section.in_messages
        return "**Differs from an earlier prompt's**" if constant else "**Breaks the cache**"
    if section.in_messages:
        return "Appended in messages"
    if section.forms > 1:
        return "Varies"
    if section.behind:
        return f"Stable, but behind {code(section.behind)}"
    return "May vary" if section.name in MAY_VARY else "Stable"


def _effect(analysis: Analysis, section: Section) -> str:
    if section.findings:
        return _breaks(analysis, section.findings)
    if section.in_messages:
        return "It is appended with a message and stays there, so it leaves the earlier tokens reusable."
    if section.forms > 1:
        return "It differs between requests, and those that differ share nothing from here on. No miss is traced to it."
    if section.name in MAY_VARY:
        return "It is constant in this log, but such a value tends to change, and all after it would then be lost."
    if section.behind:
        return f"It never changes, yet it follows {code(section.behind)}, and is lost whenever that changes."
    return "It repeats unchanged, so it can be reused. An edit would lose everything from that token on, once."


def _breaks(analysis: Analysis, findings: list[Finding]) -> str:
    sentences = []
    for finding in findings:
        tokens = f"{analysis.about}{finding.wasted_tokens:,} tokens"
        if (cost := waste(analysis, finding.wasted_tokens, finding.wasted_cost)) != UNKNOWN:
            tokens += f" ({cost})"
        story = f"In {counted(len(finding.numbers), 'request')}, {what_happened(finding.blame)}, which wasted {tokens}."
        sentences.append(f"{code(finding.cause)}: {escaped(story)} {escaped(what_to_do(finding.blame))}")
    return " ".join(sentences)
