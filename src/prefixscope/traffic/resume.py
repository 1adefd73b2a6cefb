"""Most requests start with the bytes of an earlier one's history, and only the rest needs reading."""

from typing import Generic, TypeVar

_State = TypeVar("_State")
_KEY_BYTES = 256
_MOST_ALIKE = 48
_MOST_BYTES = 16_000_000


class Starts(Generic[_State]):
    """The latest starts of JSON arrays, each with what had been read up to its end."""

    def __init__(self) -> None:
        self._alike: dict[tuple[str | None, bytes], list[tuple[bytes, _State]]] = {}
        self._bytes = 0

    def take(self, session: str | None, array: bytes) -> tuple[int, _State | None]:
        """How many bytes of the array are known, and their state. It is forgotten, since a longer one will follow."""
        alike = self._alike.get(key := (session, array[:_KEY_BYTES]), [])
        for at, (start, state) in enumerate(alike):
            if array.startswith(start):
                self._bytes -= len(start)
                del alike[at]
                if not alike:
                    del self._alike[key]
                return len(start), state
        return 0, None

    def keep(self, session: str | None, start: bytes, state: _State) -> None:
        if len(start) < _KEY_BYTES:
            return
        alike = self._alike.setdefault((session, start[:_KEY_BYTES]), [])
        alike.append((start, state))
        self._bytes += len(start)
        if len(alike) > _MOST_ALIKE:
            self._bytes -= len(alike.pop(0)[0])
        while self._bytes > _MOST_BYTES and len(self._alike) > 1:
            self._bytes -= sum(len(old) for old, _ in self._alike.pop(next(iter(self._alike))))
