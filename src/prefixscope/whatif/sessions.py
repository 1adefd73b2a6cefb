"""Edits that hold something steady across a session."""

from collections.abc import Hashable
from functools import cache
from typing import TypeAlias

from msgspec.structs import replace

from prefixscope.diagnosis.alignment import gaps
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import ASSISTANT, Opening, Path, Prompt, Setup, extends, tidy_marks
from prefixscope.whatif.edit import Bench, Edit, Prompts
from prefixscope.whatif.tools import with_tools
from prefixscope.whatif.turns import Cargo, send_with_turn

_FROM_CONTENT = ("images", "betas", "engine")
_Agent: TypeAlias = tuple[str, frozenset[Hashable]]
"""A model, and the tools and stable text of an opening."""


class AppendOnly(Edit, frozen=True):
    """Keep the history append-only: undo every trim, summary and edit of earlier messages."""

    flag = "--append-only"
    keeps_information = False

    def describe(self) -> str:
        return "Keep the history append-only"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        edited: Prompts = bench.kept("edited", [])
        for request, prompt, previous in zip(
            bench.requests[bench.start :], prompts, bench.previous_turns(), strict=True
        ):
            if previous is not None and request.logged:
                old, kept, history = bench.received[previous].history, edited[previous].history, prompt.history
                if kept is not old or not extends(history, old):
                    start = _new_turn(old, history)
                    path = bench.tree.extend(kept, [node.block for node in history[start:]])
                    marks = tidy_marks([(len(kept) + max(0, depth - start), life) for depth, life in prompt.marks])
                    prompt = Prompt(prompt.setup, prompt.opening, path, marks)
            edited.append(prompt)
        return edited[bench.start :]


def _new_turn(old: Path, new: Path) -> int:
    """Where the blocks that follow the earlier request begin."""
    if extends(new, old):
        return len(old)
    found = list(gaps(*([node.block.content for node in path] for path in (old, new))))
    for gap in reversed(found):
        reply = [at for at in range(gap.start, gap.end) if new[at].block.role == ASSISTANT]
        if reply and gap.old_end >= len(old) - 1:  # injected context may close both
            return reply[0]
    return len(new) - bool(found and found[-1].end == len(new) > found[-1].start)


class PinModel(Edit, frozen=True):
    """Keep each session on the model that it began with."""

    flag = "--pin-model"
    keeps_information = False

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        @cache
        def pinned(setup: Setup, earlier: Setup) -> Setup:
            return replace(setup, model=earlier.model, url=earlier.url)

        edited: Prompts = bench.kept("edited", [])
        for prompt, link in zip(prompts, bench.links[bench.start :], strict=True):
            earlier = edited[link.compared] if link.continues and link.compared is not None else prompt
            edited.append(Prompt(pinned(prompt.setup, earlier.setup), prompt.opening, prompt.history, prompt.marks))
        return edited[bench.start :]


class PinParameters(Edit, frozen=True):
    """Send each request with the parameters and cache key of the one that it should reuse."""

    flag = "--pin-parameters"
    keeps_information = False

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        @cache
        def pinned(setup: Setup, earlier: Setup) -> Setup:
            own = [pair for pair in setup.parameters if pair[0] in _FROM_CONTENT]
            return replace(setup, parameters=tuple(sorted([*own, *chosen_parameters(earlier)])))

        edited: Prompts = bench.kept("edited", [])
        for prompt, link in zip(prompts, bench.links[bench.start :], strict=True):
            earlier = None if link.compared is None else edited[link.compared]
            related = earlier and (link.continues or earlier.opening.end is prompt.opening.end)
            if earlier and related and earlier.setup.model == prompt.setup.model:
                prompt = Prompt(pinned(prompt.setup, earlier.setup), prompt.opening, prompt.history, prompt.marks)
            edited.append(prompt)
        return edited[bench.start :]


def chosen_parameters(setup: Setup) -> tuple[tuple[str, str], ...]:
    """The parameters that are fields of the body."""
    return tuple(pair for pair in setup.parameters if pair[0] not in _FROM_CONTENT)


class ShareOpening(Edit, frozen=True):
    """Give sub-agents their parent's tools and system text, and their own instructions in their first turn."""

    flag = "--share-opening"
    keeps_information = False

    def describe(self) -> str:
        return "Give sub-agents their parent's opening"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        @cache
        def traits(opening: Opening) -> frozenset[Hashable]:
            texts = (
                p.text
                for b in opening.blocks
                if b.kind is Kind.SYSTEM
                for p in b.pieces
                if p.section not in bench.varying
            )
            return frozenset((*(("tool", tool.name) for tool in opening.tools), *texts))

        @cache
        def adopted(own: Opening, parent: Opening) -> tuple[Opening, Cargo]:
            tools = {tool.name: tool for tool in (*parent.tools, *own.tools)}
            tools |= {tool.name: tool for tool in parent.tools}
            known = {text for block in parent.blocks for text in block.texts}
            pieces = (piece for block in own.blocks if block.kind is Kind.SYSTEM for piece in block.pieces)
            return with_tools(bench, parent, list(tools.values())), tuple(p for p in pieces if p.text not in known)

        # A parent is the first agent in the log, on the same model, with which an opening shares a tool or a section.
        latest: dict[_Agent, Opening] = bench.kept("latest", {})
        parent_kinds: dict[_Agent, _Agent | None] = bench.kept("parents", {})
        edited, cargoes = [], []
        for prompt, link, first in zip(prompts, bench.links[bench.start :], bench.first_turns(), strict=True):
            kind = (prompt.setup.model, traits(prompt.opening))
            if kind not in parent_kinds:
                kin = (other for other in latest if other[0] == kind[0] and not other[1].isdisjoint(kind[1]))
                revised = link.continues and link.session == bench.links[first].session
                revised = revised and len(kind[1] ^ traits(bench.received[first].opening)) < len(kind[1])
                parent_kinds[kind] = None if revised else next(kin, None)
            cargo: Cargo = ()
            if parent := parent_kinds[kind]:
                opening, cargo = adopted(prompt.opening, latest[parent])
                setup = replace(prompt.setup, has_tools=bool(opening.tool_count))
                prompt = Prompt(setup, opening, prompt.history, prompt.marks)
            else:
                latest[kind] = prompt.opening
            edited.append(prompt)
            cargoes.append(cargo)
        return send_with_turn(bench, edited, cargoes)
