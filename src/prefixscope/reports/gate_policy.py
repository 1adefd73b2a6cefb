"""What `check` lets through: `[tool.prefixscope]` in pyproject.toml."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from prefixscope.analysis import Source
from prefixscope.caches.rules import read_toml
from prefixscope.diagnosis.causes import Cause
from prefixscope.errors import InputError

ANY_SECTION = "*"
_IN_A_SECTION = frozenset(list(Cause)[: list(Cause).index(Cause.PROMPT_NOT_LOGGED)])


class Allowance(Struct, frozen=True, forbid_unknown_fields=True):
    cause: str
    reason: str
    section: str | None = None

    def __post_init__(self) -> None:
        if self.cause not in set(Cause):
            near = get_close_matches(self.cause, list(map(str, Cause)), 1)
            hint = f"did you mean {near[0]}?" if near else f"choose from {', '.join(Cause)}"
            raise ValueError(f"unknown cause {self.cause!r}; {hint}")
        if not self.reason.strip():
            raise ValueError("the reason is empty; say why this break is acceptable")
        if not self.section and self.cause in _IN_A_SECTION:
            raise ValueError(f'{self.cause} needs a section; "{ANY_SECTION}" allows it in all')

    def covers(self, cause: Cause, section: str | None) -> bool:
        return cause == self.cause and self.section in (section, None, ANY_SECTION)


class Policy(Struct, forbid_unknown_fields=True, rename="kebab"):
    min_hit_rate: Annotated[float, Meta(ge=0, le=1)] | None = None
    max_skipped: Annotated[int, Meta(ge=0)] = 0
    allow: list[Allowance] = []


def load_policy(config: Source | None, overrides: Mapping[str, Any]) -> tuple[Policy, Path | None]:
    """From `config`, or else the nearest pyproject.toml; and the file that had one. None in `overrides` is unset."""
    folder = Path.cwd()
    nearest = (file for parent in (folder, *folder.parents) if (file := parent / "pyproject.toml").is_file())
    path = Path(config) if config else next(nearest, None)
    tools = read_toml(path).get("tool") if path else None
    found = tools.get("prefixscope") if isinstance(tools, dict) else None
    if found is None and config:
        raise InputError(f"{path}: there is no [tool.prefixscope] table")
    _convert({} if found is None else found, f"{path}: [tool.prefixscope]")
    given = {key: value for key, value in overrides.items() if value is not None}
    return _convert({**(found or {}), **given}, "check"), None if found is None else path


def _convert(table: object, place: str) -> Policy:
    try:
        return msgspec.convert(table, Policy)
    except msgspec.ValidationError as error:
        known = "; the keys are min-hit-rate, max-skipped and allow, whose entries have cause, section and reason"
        raise InputError(f"{place}: {error}{known * ('unknown field' in str(error))}") from None
