"""LMCache agent traces: each prompt as flat text, with no model and no usage."""

from typing import Any

import msgspec
from msgspec import Raw

from prefixscope.dialects.wire import Body
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.format import Format, Item, UnusableError, as_name, decode
from prefixscope.logs.times import to_epoch


class _Line(msgspec.Struct):
    input: Raw
    timestamp: Any = None
    session_id: Any = None


def _is_text(value: Raw) -> bool:
    return memoryview(value)[0] == ord('"')


class LmCache(Format):
    name = "LMCache trace"

    @staticmethod
    def recognises(fields: Body) -> bool:
        return fields.keys() >= {"input", "output", "timestamp"} and "model" not in fields and _is_text(fields["input"])

    def read(self, text: Raw, origin: str) -> list[Item]:
        line = decode(text, _Line)
        if not _is_text(line.input):
            raise UnusableError("the input is not text")
        if len(line.input) == len('""'):
            return [Skipped(origin, "the input is empty")]
        session = as_name(line.session_id)
        return [Exchange(origin=origin, body={"prompt": line.input}, time=to_epoch(line.timestamp), session=session)]
