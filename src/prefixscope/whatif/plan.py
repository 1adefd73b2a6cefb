"""A plan is a list of edits, applied in order. Flags and plan files spell it alike."""

import json
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import msgspec

from prefixscope.caches.rules import read_toml
from prefixscope.errors import InputError
from prefixscope.whatif.edit import Edit
from prefixscope.whatif.markers import Lifetime, Mark, Unmark
from prefixscope.whatif.move import Move, Split
from prefixscope.whatif.sessions import AppendOnly, PinModel, PinParameters, ShareOpening
from prefixscope.whatif.tools import Lift, MountTools, OrderTools, SortKeys, SortTools
from prefixscope.whatif.values import Freeze, Replace, Round

Plan: TypeAlias = tuple[Edit, ...]

PLAN_VERSION = 1
MOST_EDITS = 200
EDITS: dict[str, type[Edit]] = {
    edit.flag: edit
    for edit in (
        *(Move, Split, Lift, Round, Freeze, Replace),
        *(SortTools, OrderTools, MountTools, SortKeys),
        *(Mark, Unmark, Lifetime),
        *(AppendOnly, PinModel, PinParameters, ShareOpening),
    )
}


class _PlanFile(msgspec.Struct, forbid_unknown_fields=True):
    edits: list[str]
    version: int = PLAN_VERSION


def split_arguments(arguments: Iterable[str]) -> tuple[Plan, list[str]]:
    """The edits among command-line arguments, with those of each `--plan FILE`, and the arguments that are no flags."""
    edits: list[Edit] = []
    others = []
    remaining = iter(arguments)
    for word in remaining:
        flag, joined, argument = word.partition("=")
        if not flag.startswith("--"):
            others.append(word)
            continue
        if flag not in EDITS and flag != "--plan":
            raise InputError(f"unknown edit {flag}; the edits are {', '.join(EDITS)}")
        metavar = EDITS[flag].metavar if flag in EDITS else "FILE"
        argument = argument if joined or not metavar else next(remaining, "")
        if bool(argument) != bool(metavar):
            raise InputError(f"{flag} takes {metavar or 'no argument'}")
        try:
            edits += [EDITS[flag].parse(argument)] if flag in EDITS else load_plan(Path(argument))
        except ValueError as error:
            raise InputError(f"{flag} {argument}: expected {metavar}; {error}") from None
    if len(edits) > MOST_EDITS:
        raise InputError(f"a plan has at most {MOST_EDITS} edits")
    return tuple(edits), others


def parse_plan(arguments: Iterable[str]) -> Plan:
    plan, others = split_arguments(arguments)
    if others:
        raise InputError(f"{others[0]!r} is not an edit; each starts with a flag, such as --move")
    return plan


def parse_edits(line: str) -> Plan:
    """Edits as they would be typed in a shell."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise InputError(str(error).lower()) from None
    if any(word.partition("=")[0] == "--plan" for word in words):
        raise InputError("a plan cannot include another")
    return parse_plan(words)


def arguments_of(plan: Plan) -> list[str]:
    return [argument for edit in plan for argument in edit.arguments]


def with_edit(plan: Plan, edit: Edit) -> Plan:
    """The plan with one more edit, and without those that it overrides or undoes."""
    if isinstance(edit, Mark):
        opposite = (Mark if isinstance(edit, Unmark) else Unmark)(edit.place)
        if opposite in plan:
            return tuple(other for other in plan if other != opposite)

    def overridden(other: Edit) -> bool:
        if isinstance(edit, Round) and isinstance(other, Round):
            return other.section == edit.section
        if isinstance(edit, Move) and isinstance(other, Move):
            return other.sections == edit.sections
        return any(
            isinstance(edit, kinds) and isinstance(other, kinds) for kinds in (Lifetime, (SortTools, OrderTools))
        )

    return (*(other for other in plan if other != edit and not overridden(other)), edit)


def load_plan(path: Path) -> Plan:
    try:
        stored = msgspec.convert(read_toml(path), _PlanFile)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not a plan: {error}") from None
    if stored.version != PLAN_VERSION:
        raise InputError(f"{path}: plan version {stored.version} needs a newer prefixscope")
    plan: Plan = ()
    for number, line in enumerate(stored.edits[: MOST_EDITS + 1], 1):
        try:
            plan += parse_edits(line)
        except InputError as error:
            raise InputError(f"{path}: edit {number}: {error}") from None
    return plan


def plan_text(plan: Plan) -> str:
    # A JSON string is a TOML string, provided that DEL is escaped too.
    lines = [json.dumps(shlex.join(edit.arguments), ensure_ascii=False).replace("\x7f", "\\u007f") for edit in plan]
    return f"version = {PLAN_VERSION}\nedits = [\n" + "".join(f"    {line},\n" for line in lines) + "]\n"
