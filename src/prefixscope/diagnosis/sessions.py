"""Short names for sessions, and the small side calls that belong to none."""

from collections.abc import Sequence

from prefixscope.caches.call import Call
from prefixscope.diagnosis.lineage import Link
from prefixscope.prompts.inert import inert_line

SIDE_CALLS = "side calls"
_SMALL_CALL = 1_024


class Sessions:
    def __init__(self, calls: Sequence[Call], links: Sequence[Link]) -> None:
        self.side_calls: set[int] = set()
        """Small calls outside any conversation, in a log of much larger ones: titles, checks."""
        self.names: dict[str, None] = {}
        """In order of first appearance."""
        self._calls = calls
        self._links = links
        self._by_link: dict[str, str] = {}
        self._done = 0
        self._chats = 0
        self._limit = 0
        self._limit_from = 0

    def name_of(self, index: int) -> str:
        """The log's own id, or a name for a conversation that was found from its content."""
        return self._by_link[self._links[index].session]

    def catch_up(self) -> None:
        calls, links = self._calls, self._links
        if len(links) >= 2 * self._limit_from:  # seldom, so that a growing log costs the same for each request
            self._limit_from = len(links)
            self._limit = min(_SMALL_CALL, sorted(call.total for call in calls)[len(calls) * 9 // 10] // 10)
        for index in range(self._done, len(links)):
            link, call = links[index], calls[index]
            side = not link.continues and not link.continued and call.total < self._limit
            if side:
                self.side_calls.add(index)
            elif link.continues and link.compared is not None:
                self.side_calls.discard(link.compared)
            if self._by_link.get(link.session, SIDE_CALLS) == SIDE_CALLS:
                self._chats += not (call.request.session_id or side)
                name = call.request.session_id or (SIDE_CALLS if side else f"chat-{self._chats}")
                self.names[self._by_link.setdefault(link.session, inert_line(name))] = None
        self._done = len(links)
