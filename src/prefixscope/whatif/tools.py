"""Edits to the tool list."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Self

from msgspec.structs import replace

from prefixscope.dialects.wire import dump, parse, sorted_keys
from prefixscope.errors import InputError
from prefixscope.prompts.blocks import Block, Kind
from prefixscope.prompts.prompt import DEFERRED_TOOL, Opening, Prompt, tidy_marks
from prefixscope.prompts.section_names import title_name
from prefixscope.prompts.tool_order import UNLISTED, check_tool_order, order_tools
from prefixscope.whatif.edit import Bench, Edit, OutdatedError, Prompts, map_openings
from prefixscope.whatif.turns import Cargo, send_with_turn


def all_tools(prompts: Prompts) -> list[Block]:
    """Each distinct tool, in order of first appearance."""
    return list(dict.fromkeys(tool for opening in dict.fromkeys(p.opening for p in prompts) for tool in opening.tools))


def with_tools(bench: Bench, opening: Opening, tools: Sequence[Block]) -> Opening:
    """The opening with other tools. A marker on the last tool stays on the last."""
    blocks = opening.blocks
    start = 0 if opening.tool_count else next((at for at, block in enumerate(blocks) if block.kind is Kind.TOOL), 0)
    end = start + (opening.tool_count or len(opening.tools))
    grown = start + len(tools) - end
    marks = opening.marks
    if grown:
        marks = tidy_marks([(depth + grown * (depth >= end), lifetime) for depth, lifetime in marks])
    return bench.tree.opening((*blocks[:start], *tools, *blocks[end:]), marks)


def _split_tool(tool: Block) -> tuple[str, str, list[str]]:
    """A tool's name, description, and lines of JSON."""
    name, *lines = tool.pieces[0].text[:-1].split("\n")
    end = len(lines)
    while end and end > len(lines) - 2 and lines[end - 1].startswith('{"'):
        end -= 1
    return name, "\n".join(lines[:end]), lines[end:]


def description_of(tool: Block) -> str:
    return _split_tool(tool)[1]


def with_description(bench: Bench, tool: Block, description: str) -> Block:
    name, _, rest = _split_tool(tool)

    def change_wire(wire: Any) -> Any:
        if holder := next((key for key in ("function", "custom", "toolSpec") if isinstance(wire.get(key), dict)), None):
            return wire | {holder: change_wire(wire[holder])}
        return wire | {"description": description}

    return bench.derive(tool, _joined((name, description, *rest)) + "\n", change_wire)


def _ordered(bench: Bench, prompts: Prompts, order: Sequence[str]) -> Prompts:
    tools = all_tools(prompts)
    names = [tool.name for tool in tools]
    if not bench.start:
        check_tool_order(order, names)
    places = {names[at]: place for place, at in enumerate(order_tools(names, order))}
    # Deferred tools go last, since they cannot carry a marker.
    rank = {tool: (tool.role == DEFERRED_TOOL, places[name]) for tool, name in zip(tools, names, strict=True)}
    return map_openings(
        prompts, lambda opening: with_tools(bench, opening, sorted(opening.tools, key=rank.__getitem__))
    )


class SortTools(Edit, frozen=True):
    """Sort the tools by name."""

    flag = "--sort-tools"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        return _ordered(bench, prompts, (UNLISTED,))


class OrderTools(Edit, frozen=True):
    """Order the tools by a list, in which <unlisted-tools> stands for all others, sorted."""

    flag = "--tool-order"
    metavar = "NAME,NAME,..."

    order: tuple[str, ...]

    @classmethod
    def parse(cls, argument: str) -> Self:
        return cls(tuple(name.strip() for name in argument.split(",")))

    @property
    def argument(self) -> str:
        return ",".join(self.order)

    def describe(self) -> str:
        return f"Order the tools: {', '.join(self.order[:4])}{', …' * (len(self.order) > 4)}"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        return _ordered(bench, prompts, self.order)


class MountTools(Edit, frozen=True):
    """Send all of a session's tools from its first request on."""

    flag = "--mount-tools"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        firsts = bench.first_turns()
        by_session: dict[int, dict[str, Block]] = bench.kept("tools", defaultdict(dict))
        for first, opening in dict.fromkeys(zip(firsts, (prompt.opening for prompt in prompts), strict=True)):
            for tool in opening.tools:
                if first < bench.start and tool.name not in by_session[first]:
                    raise OutdatedError
                by_session[first].setdefault(tool.name, tool)

        @cache
        def mounted(opening: Opening, first: int) -> Opening:
            own = {tool.name: tool for tool in opening.tools}
            return with_tools(bench, opening, list((by_session[first] | own).values()))

        edited = []
        for prompt, first in zip(prompts, firsts, strict=True):
            setup = (
                prompt.setup
                if prompt.setup.has_tools or not by_session[first]
                else replace(prompt.setup, has_tools=True)
            )
            edited.append(Prompt(setup, mounted(prompt.opening, first), prompt.history, prompt.marks))
        return edited


class Lift(Edit, frozen=True):
    """Lift the lines that vary out of a tool's description, into the newest turn."""

    flag = "--lift"
    metavar = "TOOL"

    tool: str

    @classmethod
    def parse(cls, argument: str) -> Self:
        return cls(argument)

    @property
    def argument(self) -> str:
        return self.tool

    def describe(self) -> str:
        return f"Lift what varies in the description of {self.tool} into the newest turn"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        tools = all_tools(prompts)
        versions = {tool: description_of(tool).split("\n") for tool in tools if tool.name == self.tool}
        if not versions and not bench.start:
            known = ", ".join(sorted({tool.name for tool in tools})) or "none"
            raise InputError(f"no tool is named {self.tool!r}; this log has {known}")
        stable = bench.kept("stable", _common_lines(versions.values()))
        section = title_name(f"{self.tool} list")
        lifted: dict[Block, Block] = {}
        cargoes: dict[Block, Cargo] = {}
        for tool, lines in versions.items():
            if not stable.issubset(["", *lines]):
                raise OutdatedError
            kept = "\n".join(line for line in lines if line in stable).rstrip("\n")
            lifted[tool] = with_description(bench, tool, kept)
            if varying := [line for line in lines if line not in stable]:
                text = "\n".join((f"For the tool {self.tool}:", *varying, ""))
                cargoes[tool] = (bench.tree.store.piece(text, section, weight=max(1, tool.pieces[0].weight)),)
        if not bench.kept("varies", bool(cargoes)):
            if cargoes:
                raise OutdatedError
            return prompts
        bench.sections[section] = True
        bench.varying.add(section)

        @cache
        def cargo(opening: Opening) -> Cargo:
            return next((cargoes[block] for block in opening.blocks if block in cargoes), ())

        edited = map_openings(prompts, lambda opening: _map_tools(bench, opening, lambda tool: lifted.get(tool, tool)))
        return send_with_turn(bench, edited, [cargo(prompt.opening) for prompt in prompts])


def _common_lines(versions: Iterable[list[str]]) -> set[str]:
    return set.intersection(*[set(lines) for lines in versions] or [set()]) | {""}


def _map_tools(bench: Bench, opening: Opening, change: Callable[[Block], Block]) -> Opening:
    return with_tools(bench, opening, [change(tool) for tool in opening.tools])


class SortKeys(Edit, frozen=True):
    """Sort the keys of the JSON in tool schemas and tool calls."""

    flag = "--sort-keys"

    def apply(self, bench: Bench, prompts: Prompts) -> Prompts:
        @cache
        def with_sorted_keys(block: Block) -> Block:
            if block.kind is Kind.TOOL:
                name, description, lines = _split_tool(block)
                return bench.derive(block, _joined((name, description, *map(_sorted_text, lines))) + "\n", _sorted_wire)
            if block.kind is Kind.CALL:
                label, newline, arguments = block.pieces[0].text.partition("\n")
                return bench.derive(block, label + newline + _sorted_text(arguments), _sorted_wire)
            return block

        prompts = map_openings(prompts, lambda opening: _map_tools(bench, opening, with_sorted_keys))
        return bench.map_histories(prompts, with_sorted_keys)


def _joined(lines: Iterable[str]) -> str:
    return "\n".join(filter(None, lines))


def _sorted_text(text: str) -> str:
    """JSON text with sorted keys. It stays compact if it was, and is otherwise spaced as Python spaces it."""
    with suppress(ValueError, RecursionError):
        value = parse(text)
        if dump(value).decode() == text:
            return dump(sorted_keys(value)).decode()
        if isinstance(value, dict):
            return json.dumps(value, sort_keys=True, ensure_ascii=text.isascii())
    return text


def _sorted_wire(wire: Any) -> Any:
    wire = sorted_keys(wire)
    for holder in (wire, wire.get("function")):
        if isinstance(holder, dict) and isinstance(holder.get("arguments"), str):
            holder["arguments"] = _sorted_text(holder["arguments"])
    return wire
