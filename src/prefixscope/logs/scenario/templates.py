"""Strict `{{variable}}` templates: a mistake fails, and never reaches the prompt."""

import re
from collections.abc import Callable, Collection
from typing import Any

from prefixscope.logs.scenario.source import Place

VARIABLE_NAME = re.compile(r"[a-z][a-z0-9_]*")
NAME_RULE = "a name is lower-case letters, digits and _, and starts with a letter"

_REFERENCE = re.compile(r"\{\{([^{}]*)\}\}")


class Template:
    """A text, cut at its references."""

    def __init__(self, text: str, place: Place, known: Collection[str]) -> None:
        self.place = place
        self.literals: list[str] = []
        """The text around the references: one more than `names`."""
        self.names: list[str] = []
        position = 0
        while (start := text.find("{{", position)) >= 0 and (close := text.find("}}", start + 2)) >= 0:
            reference = _REFERENCE.match(text, start)
            if not reference or not VARIABLE_NAME.fullmatch(reference[1]):
                excerpt = text[start : close + 2][:40].partition("\n")[0]
                raise place.error(f"malformed reference {excerpt!r}; write {{{{name}}}}, where {NAME_RULE}", excerpt)
            place.require("variable", reference[1], known, excerpt=reference[0])
            self.literals.append(text[position:start])
            self.names.append(reference[1])
            position = reference.end()
        self.literals.append(text[position:])

    def pieces(self, value_of: Callable[[str], str | None]) -> list[str]:
        """The filled text, not yet joined, so that its size can be checked first. Values are not scanned again."""
        pieces = [self.literals[0]]
        for name, literal in zip(self.names, self.literals[1:], strict=True):
            value = value_of(name)
            if value is None:
                raise self.place.error(f"variable {name!r} has no value here", f"{{{{{name}}}}}")
            pieces += (value, literal)
        return pieces


def templates_in(value: Any, place: Place, known: Collection[str]) -> Any:
    """A copy of a TOML value, with a template for each string."""
    if isinstance(value, str):
        return Template(value, place, known)
    if isinstance(value, dict):
        return {key: templates_in(item, place / key, known) for key, item in value.items()}
    if isinstance(value, list):
        return [templates_in(item, place / index, known) for index, item in enumerate(value)]
    return value
