"""Rule sets: the dated table, with the user's settings laid over it."""

import re
import tomllib
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from prefixscope.errors import InputError

IDEAL = "ideal"
SETTINGS_VERSION = 1

Count = Annotated[int, Meta(ge=0)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Level = Literal["tools", "system", "messages"]


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars for a million tokens."""

    input: Amount
    read: Amount
    write: Amount | None = None
    write_long: Amount | None = None
    output: Amount | None = None


class Rules(Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """How one model's cache behaves. docs/rules.md explains each field."""

    name: str
    kind: Literal["breakpoint", "interval", "checkpoint", "capacity"]
    source: str = ""
    example: str = ""
    assumed: str = ""
    hosted: bool = True
    fixed_tools: bool = True
    upper_bound: bool = False
    caches: bool = True
    minimum: Count = 0
    step: Annotated[int, Meta(ge=1)] = 1
    uncertainty: Count = 0
    held_back: Count = 0
    lifetime: Count = 0
    long_lifetime: Count = 0
    retention: dict[str, Count] = {}
    lookback: Annotated[int, Meta(ge=1)] = 20
    most_markers: Annotated[int, Meta(ge=1)] = 4
    implicit_markers: bool = False
    waits_for_reply: bool = False
    caches_reply: Literal["never", "tool_calls", "always"] = "never"
    capacity: Count = 0
    slots: Count = 0
    key_parameter: str = ""
    invalidates: dict[str, Level] = {}
    thinking: Literal["kept", "current_turn", "with_tools"] = "kept"
    tools_last: bool = False
    billing_dropped_by: str | None = None
    tool_preamble: tuple[Count, Count] = (0, 0)
    preamble_after_system: Count = 0
    closing: Count = 3
    exact_tokens: bool = False
    write_factor: Amount = 1.0
    long_write_factor: Amount = 1.0
    price: Price | None = None
    prefill_rate: Amount = 0


class _Table(Struct, forbid_unknown_fields=True):
    version: int = SETTINGS_VERSION
    checked: Any = None
    sources: dict[str, str] = {}
    rules: dict[str, dict[str, Any]] = {}
    models: list[dict[str, Any]] = []


class _Row(Struct):
    match: str
    host: str = ""
    rules: str | None = None
    default: bool = False


def default_settings_path() -> Path:
    from platformdirs import user_config_path

    return user_config_path("prefixscope", appauthor=False) / "settings.toml"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML in UTF-8: {error}") from None


class Rulebook:
    """Picks the rules for a model and host."""

    def __init__(self, settings: str | Path | None = None) -> None:
        self._sets: dict[str, dict[str, Any]] = {}
        self._overrides: dict[str, dict[str, Any]] = {}
        self._rows: list[tuple[_Row, dict[str, Any], bool]] = []
        self._found: dict[tuple[str, str, str | None], Rules] = {}
        shipped = resources.files("prefixscope.caches").joinpath("rules.toml").read_text("utf-8")
        self._add(tomllib.loads(shipped), "rules.toml", own=False)
        path = Path(settings) if settings else default_settings_path()
        if settings or path.is_file():
            self._add(read_toml(path), str(path), own=True)

    @property
    def names(self) -> list[str]:
        return list(self._sets)

    def check_name(self, name: str) -> None:
        if name not in self._sets:
            raise InputError(f"unknown rule set {name!r}; choose from {', '.join(self._sets)}")

    def rules(self, model: str, host: str, forced: str | None = None) -> Rules:
        if (rules := self._found.get((model, host, forced))) is None:
            rows = [
                (row, fields, own)
                for row, fields, own in self._rows
                if re.search(row.match, model, re.IGNORECASE) and re.search(row.host, host)
            ]
            name = forced or next((row.rules for row, _, _ in reversed(rows) if row.default and row.rules), IDEAL)
            merged = {**self._sets[name], "name": name}
            for layer in (False, True):  # the user's settings outrank every shipped number
                merged |= self._overrides.get(name, {}) if layer else {}
                for row, fields, own in rows:
                    merged |= fields if own == layer and row.rules in (name, None) else {}
            rules = self._found[model, host, forced] = msgspec.convert(merged, Rules)
        return rules

    def _add(self, data: dict[str, Any], origin: str, own: bool) -> None:
        place = origin
        try:
            table = msgspec.convert(data, _Table)
            if table.version != SETTINGS_VERSION:
                raise ValueError(f"version {table.version} needs a newer prefixscope")
            for name, fields in table.rules.items():
                place = f"{origin}: [rules.{name}]"
                self._sets.setdefault(name, fields)
                self._overrides[name] = fields if own else {}
                _check({**self._sets[name], **fields, "name": name})
            for number, fields in enumerate(table.models, 1):
                place = f"{origin}: [[models]] number {number}"
                row = msgspec.convert({"default": own, **fields}, _Row)
                fields = {key: value for key, value in fields.items() if key not in _Row.__struct_fields__}
                if own:
                    re.compile(row.match), re.compile(row.host)
                    self.check_name(row.rules or IDEAL)
                    _check({**self._sets[row.rules or IDEAL], **fields, "name": ""})
                self._rows.append((row, fields, own))
        except (ValueError, re.error, InputError) as error:
            raise InputError(f"{place}: {error}") from None


def _check(fields: dict[str, Any]) -> None:
    re.compile(msgspec.convert(fields, Rules).billing_dropped_by or "")
