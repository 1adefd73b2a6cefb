"""Merge a scenario file with its base, and check everything that can be checked before it is played."""

import re
from collections.abc import Collection
from datetime import UTC
from functools import cache, reduce
from operator import getitem
from typing import Any, TypeVar, cast, get_args

import msgspec
from msgspec import Struct

from prefixscope.errors import InputError
from prefixscope.logs.scenario.limits import MAX_CHANGES, MAX_ENTRIES
from prefixscope.logs.scenario.schema import (
    Change,
    Condition,
    Duration,
    Prompt,
    Scenario,
    Tool,
    Traffic,
    Turn,
    Variable,
)
from prefixscope.logs.scenario.source import Keys, Place, Source
from prefixscope.logs.scenario.templates import NAME_RULE, VARIABLE_NAME, Template, templates_in
from prefixscope.logs.scenario.variables import CLOCK_CODE, CLOCK_CODES
from prefixscope.prompts.tool_order import UNLISTED, check_tool_order
from prefixscope.samples import SAMPLES, sample_path

_TABLES = ("prompt", "variables", "sections", "tools", "conversations", "traffic")
_VARIABLE_KINDS = ("clock", "cycle", "random", "digits", "toggle")
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")

_S = TypeVar("_S", bound=Struct)


def load_scenario(source: Source, changes_at: Keys = ()) -> Scenario:
    """`changes_at` names a table of the file whose `changes` stand in for the scenario's own."""
    sources, tables = _merged(source)
    if changes_at:
        tables["changes"] = reduce(getitem, (*changes_at, "changes"), cast(Any, source.tables))
    changes = Place(sources, (*changes_at, "changes"))
    scenario = _Loader(tables).scenario(Place(sources), changes)
    _check_subagents(scenario)
    _check_history_keys(scenario, tables["prompt"], changes)
    return scenario


def _merged(source: Source) -> tuple[tuple[Source, ...], dict[str, Any]]:
    """The file and its bases, and their tables with each entry taken from the first file that has it."""
    place, own = Place((source,)), source.tables
    if own.get("version") != 1 or own["version"] is True:
        raise (place / "version").error("a scenario must start with `version = 1`, the only version so far")
    _table(own, place, ("version", "base", *_TABLES, "changes", "lesson"))
    bases: tuple[Source, ...] = ()
    base: dict[str, Any] = {}
    if "base" in own:
        (place / "base").require("sample", str(own["base"]), SAMPLES)
        path = sample_path(own["base"]).with_suffix(".toml")
        bases, base = _merged(Source(path.read_bytes(), path.name))
    tables = {name: base.get(name, {}) | _table(own.get(name, {}), place / name) for name in _TABLES}
    for name, table in tables.items():
        if len(table) > MAX_ENTRIES:
            raise (place / name).error(f"a table may have at most {MAX_ENTRIES} entries")
    return (source, *bases), tables | {"changes": own.get("changes", base.get("changes", []))}


class _Loader:
    def __init__(self, tables: dict[str, Any]) -> None:
        self._tables = tables

    def scenario(self, place: Place, changes: Place) -> Scenario:
        tables = self._tables
        return Scenario(
            place=place,
            variables=self._variables(tables["variables"], place / "variables"),
            sections={
                name: self._value(text, Template, place / "sections" / name)
                for name, text in tables["sections"].items()
            },
            tools={name: self._tool(name, tool, place / "tools" / name) for name, tool in tables["tools"].items()},
            prompt=_build(Prompt, self._prompt_fields(tables["prompt"], place / "prompt"), place / "prompt"),
            conversations=self._conversations(place / "conversations"),
            changes=self._changes(changes),
            traffic=self._traffic(place / "traffic"),
        )

    def _variables(self, table: Any, place: Place) -> dict[str, Variable]:
        return {name: self._variable(name, value, place / name) for name, value in _table(table, place).items()}

    def _variable(self, name: str, value: Any, place: Place) -> Variable:
        if not VARIABLE_NAME.fullmatch(name):
            raise place.error(f"malformed variable name; {NAME_RULE}")
        if isinstance(value, str):
            return Variable(cycle=[value])
        if not isinstance(value, dict):
            raise place.error('expected text in quotes, or a table such as { per = "session", digits = 6 }')
        variable = self._struct(Variable, value, place)
        if value and sum(kind in value for kind in _VARIABLE_KINDS) != 1:
            raise place.error(f"give exactly one of {', '.join(_VARIABLE_KINDS)}")
        for code in CLOCK_CODE.findall(variable.clock or ""):
            (place / "clock").require("clock code", code, CLOCK_CODES)
        return variable

    def _tool(self, name: str, table: Any, place: Place) -> dict[str, Any]:
        if name == UNLISTED:
            raise place.error("this name is reserved: tool_order uses it for all unlisted tools")
        if not _TOOL_NAME.fullmatch(name):
            raise place.error("a tool's name is 1 to 64 letters, digits, _ and -")
        tool = self._struct(Tool, table, place)
        _require_all(place / "optional", "parameter", tool.optional, tool.parameters)
        properties = {}
        for key, value in templates_in(tool.parameters, place / "parameters", self._tables["variables"]).items():
            if not isinstance(value, Template | dict):
                raise (place / "parameters" / key).error("expected a description in quotes, or a JSON Schema table")
            properties[key] = value if isinstance(value, dict) else {"type": "string", "description": value}
        optional = set(tool.optional)
        required = [key for key in properties if key not in optional]
        return {
            "description": self._value(tool.description, Template, place / "description"),
            "schema": {"type": "object", "properties": properties, "required": required},
        }

    def _prompt_fields(self, table: Any, place: Place) -> dict[str, Any]:
        fields = self._fields(Prompt, table, place)
        sections, tools = self._tables["sections"], self._tables["tools"]
        _require_all(place / "sections", "section", fields.get("sections", []), sections)
        _require_all(place / "tools", "tool", fields.get("tools", []), tools)
        markers = dict.fromkeys(["tools", "system", "newest", *(f"after={name}" for name in sections)])
        _require_all(place / "markers", "marker", fields.get("markers", []), markers)
        if "tool_order" in fields:
            try:
                check_tool_order(fields["tool_order"], tools)
            except InputError as error:
                raise (place / "tool_order").error(str(error)) from None
        return fields

    def _conversations(self, place: Place) -> dict[str, list[Turn]]:
        conversations = {}
        for name, turns in self._tables["conversations"].items():
            if not isinstance(turns, list) or not turns:
                raise (place / name).error(f"expected turns, each under its own [[conversations.{name}]]")
            conversations[name] = [self._turn(turn, place / name / index) for index, turn in enumerate(turns)]
            for index, turn in enumerate(turns):
                if "user" not in turn and not (index and "call" in turns[index - 1]):
                    raise (place / name / index).error("a turn needs `user`, unless the turn before it has a `call`")
        if not conversations:
            raise place.error("missing; add a turn such as [[conversations.first]], with `user` and `reply`")
        return conversations

    def _turn(self, table: Any, place: Place) -> Turn:
        turn = self._struct(Turn, table, place)
        if turn.reply is None and turn.call is None:
            raise place.error("a turn needs `reply` or `call`")
        for key, needed in (("call", "result"), ("result", "call"), ("input", "call"), ("fork", "subagent")):
            if key in table and needed not in table:
                raise (place / key).error(f"needs `{needed}` in the same turn")
        if turn.call is not None:
            (place / "call").require("tool", turn.call, self._tables["tools"])
        if turn.subagent is not None:
            (place / "subagent").require("conversation", turn.subagent, self._tables["conversations"])
        turn.input = templates_in(turn.input, place / "input", self._tables["variables"])
        return turn

    def _changes(self, place: Place) -> list[Change]:
        changes = self._tables["changes"]
        if not isinstance(changes, list) or len(changes) > MAX_CHANGES:
            raise place.error(f"expected at most {MAX_CHANGES} changes, each under its own [[changes]]")
        return [self._change(change, place / index) for index, change in enumerate(changes)]

    def _change(self, table: Any, place: Place) -> Change:
        _table(table, place, (*_types(Condition), *_types(Prompt), "variables"))
        when = self._struct(Condition, {key: table[key] for key in table if key in _types(Condition)}, place)
        if when.conversation is not None:
            (place / "conversation").require("conversation", when.conversation, self._tables["conversations"])
        variables = self._variables(table.get("variables", {}), place / "variables")
        for name in variables:
            (place / "variables" / name).require("variable", name, self._tables["variables"])
        prompt = self._prompt_fields({key: table[key] for key in table if key in _types(Prompt)}, place)
        return Change(when=when, prompt=prompt, variables=variables)

    def _traffic(self, place: Place) -> Traffic:
        traffic = self._struct(Traffic, self._tables["traffic"], place)
        for name in traffic.conversations or []:
            (place / "conversations").require("conversation", name, self._tables["conversations"])
        if not 1971 <= traffic.start.year <= 2999:
            raise (place / "start").error("expected a year from 1971 to 2999")
        if traffic.start.tzinfo is None:
            traffic.start = traffic.start.replace(tzinfo=UTC)
        return traffic

    def _struct(self, kind: type[_S], table: Any, place: Place) -> _S:
        return _build(kind, self._fields(kind, table, place), place)

    def _fields(self, kind: type[Struct], table: Any, place: Place) -> dict[str, Any]:
        types = _types(kind)
        return {key: self._value(value, types[key], place / key) for key, value in _table(table, place, types).items()}

    def _value(self, value: Any, kind: Any, place: Place) -> Any:
        def custom(wanted: type, text: Any) -> Any:
            if wanted is Duration:
                return Duration(text)
            if not isinstance(text, str):
                raise ValueError("expected text in quotes")
            return Template(text, place, self._tables["variables"])

        try:
            return msgspec.convert(value, kind, dec_hook=custom)
        except msgspec.ValidationError as error:
            if isinstance(wanted := msgspec.inspect.type_info(kind), msgspec.inspect.LiteralType):
                raise place.error(f"expected one of {', '.join(map(repr, wanted.values))}") from None
            raise place.error(str(error).replace("Expected", "expected")) from None


def _check_subagents(scenario: Scenario) -> None:
    for name in scenario.subagents():
        for index, turn in enumerate(scenario.conversations[name]):
            if turn.subagent is not None:
                place = scenario.place / "conversations" / name / index / "subagent"
                raise place.error("a sub-agent cannot start another")


def _check_history_keys(scenario: Scenario, prompt: dict[str, Any], changes: Place) -> None:
    """Refuse a key that would silently do nothing."""
    tables = [(scenario.place / "prompt", prompt)]
    tables += [(changes / index, change.prompt) for index, change in enumerate(scenario.changes)]
    for key, needed in (("trim_to", "max_history"), ("summary", "max_history"), ("rewrite_summary", "summary")):
        places = [place for place, table in tables if key in table]
        if places and not any(needed in table for _, table in tables):
            raise (places[0] / key).error(f"needs `{needed}`")


@cache
def _types(kind: type[Struct]) -> dict[str, Any]:
    """Each key's type. TOML has no null, so `None` is only ever a default."""
    return {field.name: _without_none(field.type) for field in msgspec.structs.fields(kind)}


def _without_none(kind: Any) -> Any:
    options = get_args(kind)
    return options[0] if type(None) in options else kind


def _build(kind: type[_S], fields: dict[str, Any], place: Place) -> _S:
    try:
        return kind(**fields)
    except TypeError:
        missing = [field.name for field in msgspec.structs.fields(kind) if field.required and field.name not in fields]
        raise place.error(f"`{missing[0]}` is missing") from None


def _table(value: Any, place: Place, keys: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise place.error("expected a table")
    if keys is not None:
        for key in value:
            (place / key).require("key", key, keys)
    return value


def _require_all(place: Place, kind: str, names: list[str], known: Collection[str]) -> None:
    seen = set()
    for name in names:
        place.require(kind, name, known)
        if name in seen:
            raise place.error(f"{name!r} is listed twice")
        seen.add(name)
