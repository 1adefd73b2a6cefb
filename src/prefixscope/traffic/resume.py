"""Most requests start with the bytes of an earlier one's history, and only the rest needs reading."""

from typing import Generic, TypeVar

from prefixscope.dialects.wire import digest_of

_State = TypeVar("_State")
_EDGE_BYTES = 256
_MOST_ALIKE = 48


class Starts(Generic[_State]):
    """The latest starts of JSON arrays, each with what had been read up to its end."""

    def __init__(self) -> None:
        self._alike: dict[tuple[str | None, int], list[tuple[int, int, int, _State]]] = {}
        """By session and first bytes: the length, a digest of the last bytes, one of them all, and the state."""

    def take(self, session: str | None, array: memoryview) -> tuple[int, _State | None]:
        """How many bytes of the array are known, and their state. It is forgotten, since a longer one will follow."""
        alike = self._alike.get((session, digest_of(array[:_EDGE_BYTES])), [])
        for at, (length, ending, whole, state) in enumerate(alike):
            if digest_of(array[length - _EDGE_BYTES : length]) == ending and digest_of(array[:length]) == whole:
                del alike[at]
                return length, state
        return 0, None

    def keep(self, session: str | None, start: memoryview, state: _State) -> None:
        if len(start) >= _EDGE_BYTES:
            alike = self._alike.setdefault((session, digest_of(start[:_EDGE_BYTES])), [])
            alike.append((len(start), digest_of(start[-_EDGE_BYTES:]), digest_of(start), state))
            del alike[:-_MOST_ALIKE]
