"""The values of variables, and the seeded draws behind everything that varies."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from prefixscope.logs.scenario.schema import Variable

CLOCK_CODE = re.compile(r"%.?", re.DOTALL)
CLOCK_CODES = [f"%{letter}" for letter in "YymdHIMSfpaAbBjz%"]
"""Those that mean the same on every platform."""


def draw(*labels: object) -> int:
    """A large number that depends on its labels alone.

    So it is the same in every Python, and adding a variable to a scenario moves no other value or time.
    """
    return int.from_bytes(hashlib.sha256("\0".join(map(str, labels)).encode()).digest())


@dataclass(frozen=True)
class Moment:
    """Where a request stands in the traffic. Sessions, turns and requests count from 1."""

    seed: int
    session: int
    turn: int
    request: int
    time: datetime
    session_start: datetime

    def count(self, per: str) -> int:
        return {"session": self.session, "turn": self.turn, "request": self.request}[per]


def value_of(variables: Mapping[str, Variable], moment: Moment, name: str) -> str | None:
    variable = variables[name]
    count = moment.count(variable.per)
    if variable.clock is not None:
        time = moment.session_start if variable.per == "session" else moment.time
        # Code by code, since strftime mangles other text on some platforms.
        return CLOCK_CODE.sub(lambda code: time.strftime(code[0]), variable.clock)
    if variable.cycle:
        return variable.cycle[(count - 1) % len(variable.cycle)]
    number = draw(moment.seed, "variable", name, count)
    if variable.random:
        return variable.random[number % len(variable.random)]
    if variable.digits:
        return str(number)[-variable.digits :]
    if variable.toggle is not None:
        return variable.toggle if number % 2 else ""
    return None
