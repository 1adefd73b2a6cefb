"""Find each request's session, and the earlier request that it should have reused."""

import math
from collections.abc import Hashable, Set

from msgspec import Struct
from rapidfuzz.fuzz import ratio

from prefixscope.caches.call import Call
from prefixscope.caches.index import PrefixIndex, Stored
from prefixscope.diagnosis.causes import NEGLIGIBLE
from prefixscope.diagnosis.comparison import SUMMARY
from prefixscope.prompts.blocks import Store
from prefixscope.prompts.prompt import ASSISTANT, TOOLS, Node, Opening, Path, common_depth, size_of

_RECENT = 8
_FINGERPRINT_BLOCKS = 4


class Link(Struct, gc=False):
    compared: int | None
    continues: bool
    """`compared` is an earlier turn of the same conversation, and not only a relative."""
    longest: int | None
    """The earlier request that shares the longest prefix."""
    session: str
    shared: float = 0.0
    """The size of that prefix, as the log was sent."""
    continued: bool = False


class _Scope(Struct, gc=False):
    """The requests with one session id, or all of them."""

    indexes: list[int] = []
    ending_at: dict[Node, list[int]] = {}
    holding: dict[int, int] = {}
    """For a block's content, the latest request that had it near its end. Few logs need it, so it is filled late."""
    held: int = 0


class Lineage:
    def __init__(self, store: Store, varying: Set[str]) -> None:
        self.links: list[Link] = []
        self._calls: list[Call] = []
        self._varying = varying
        self._index = PrefixIndex(store)
        self._everything = _Scope()
        self._by_session: dict[str | None, _Scope] = {}
        self._latest: dict[Hashable, int] = {}
        self._unindexed: list[int] = []
        """Requests whose traits are not in `_latest` yet. Only a new conversation asks for them."""
        self._traits: dict[Opening, tuple[Hashable, ...]] = {}
        self._trait_sets: dict[Hashable, tuple[Hashable, ...]] = {}
        self._sessions = 0

    def add(self, call: Call) -> Link:
        index, prompt, session_id = len(self.links), call.prompt, call.request.session_id
        history, opening = prompt.history, prompt.opening
        closest, shared, _ = self._index.add(Stored(call, math.inf, 0), 0)
        longest = closest.call.request.index if closest else None

        # A session's first request may go on from another's: some logs give every call an id of its own.
        session = self._by_session.get(session_id)
        compared = self._previous_turn(call, session)
        if compared is None:
            compared = self._rewritten_turn(call, session, longest)
        if compared is not None:
            earlier = self.links[compared]
            # Two conversations can open with the same words; after that, a second continuation is only a branch.
            forks = earlier.continued and not _has_turns(self._calls[compared].prompt.history)
            name = session_id or (self._new_session() if forks else earlier.session)
            earlier.continued = True
            link = Link(compared, True, longest, name, shared)
        else:
            link = Link(
                self._relative(call, longest, shared), False, longest, session_id or self._new_session(), shared
            )
        self.links.append(link)
        self._calls.append(call)

        if session_id and not session:
            session = self._by_session[session_id] = _Scope()
        for scope in (self._everything, session) if session else (self._everything,):
            scope.indexes.append(index)
            if history:
                scope.ending_at.setdefault(history[-1], []).append(index)
        self._latest[opening.end] = self._latest[opening.end, call.route.server] = index
        self._unindexed.append(index)
        return link

    def _new_session(self) -> str:
        self._sessions += 1
        return f"chat-{self._sessions}"

    def _previous_turn(self, call: Call, session: _Scope | None) -> int | None:
        """The request whose whole history this one has, with at most one more turn."""
        history, ending_at = call.prompt.history, (session or self._everything).ending_at
        in_reply = False
        for node in reversed(history):
            if node in ending_at and (node is not history[-1] or session or _has_turns(history)):
                if len(found := ending_at[node]) == 1:
                    return found[0]
                end = call.prompt.opening.end
                return max(
                    found[-_RECENT:],
                    key=lambda at: (not self.links[at].continued, self._calls[at].prompt.opening.end is end, at),
                )
            if in_reply and node.block.role != ASSISTANT:
                break
            in_reply = node.block.role == ASSISTANT
        return None

    def _rewritten_turn(self, call: Call, session: _Scope | None, longest: int | None) -> int | None:
        """The request that this one goes on from after a jump, an edit or a summary."""
        history = call.prompt.history
        recent = session.indexes[-_RECENT:] if session else []
        if not call.request.logged:
            same_model = [at for at in recent if self._calls[at].route.server == call.route.server]
            return same_model[-1] if same_model else None
        candidates = set(recent)
        if _has_turns(history) or not call.prompt.setup.framed:
            candidates.update(self._holders(session or self._everything, history)[:_RECENT])
            if longest is not None and (
                not session or self._calls[longest].request.session_id == call.request.session_id
            ):
                candidates.add(longest)
        if candidates:
            contents = {node.block.content for node in history}
            kinship, best = max(
                (self._kinship(self._calls[at], call, contents, bool(session)), at) for at in candidates
            )
            if kinship:
                return best

        end = call.prompt.opening.end
        longer = [
            (self._calls[at].prompt.opening.end is end, at)
            for at in (recent or ([self._latest[end]] if end in self._latest else []))
            if _has_turns(old := self._calls[at].prompt.history) and size_of(old) > size_of(history)
        ]
        starts = (text[:600] for node in history[:4] for text in node.block.texts)
        return max(longer)[1] if longer and (call.request.compacted or any(map(SUMMARY.search, starts))) else None

    def _holders(self, scope: _Scope, history: Path) -> list[int]:
        """The requests that ended with some block of this history, those with its latest blocks first."""
        for index in scope.indexes[scope.held :]:
            for node in self._calls[index].prompt.history[-_FINGERPRINT_BLOCKS:]:
                scope.holding[node.block.content] = index
        scope.held = len(scope.indexes)
        holders = [scope.holding.get(node.block.content) for node in reversed(history)]
        return [index for index in dict.fromkeys(holders) if index is not None]

    def _kinship(self, earlier: Call, call: Call, contents: Set[int], same_id: bool) -> float:
        """The size of the history that two requests share, or zero if they are not one conversation."""
        old, new = earlier.prompt.history, call.prompt.history
        depth = common_depth(old, new)
        common = size_of(old, depth)
        if depth == len(old):
            return common
        rest = [node.block for node in old[depth:]]
        kept = [block for block in rest if block.content in contents]
        beyond = sum(block.size for block in kept)
        if _has_turns(new) or not call.prompt.setup.framed:
            replies = any(block.role == ASSISTANT and block is not rest[-1] for block in kept)
            if kept and (same_id or replies or 2 * (common + beyond) >= size_of(old)):
                return common + beyond
            answered = depth < len(new) and new[depth].block.role == ASSISTANT
            if depth and answered and all(block.role != ASSISTANT for block in rest):
                return common
        if depth == len(new) or not (same_id or len(new) > len(old) or not call.prompt.setup.framed):
            return 0.0
        before, after = rest[0].text, new[depth].block.text
        if len(new) > len(old) or not call.prompt.setup.framed:
            nested = len(rest) == 1 and (before.startswith(after.rstrip()) or after.startswith(before.rstrip()))
            alike = nested or ratio(before[:2_000], after[:2_000]) >= 80
        else:
            alike = rest[0].size > NEGLIGIBLE and ratio(before[:2_000], after[:2_000]) >= 97
        return common + rest[0].size / 2 if alike else 0.0

    def _relative(self, call: Call, longest: int | None, shared: float) -> int | None:
        opening = call.prompt.opening
        size = size_of(opening.path)
        if shared > size + NEGLIGIBLE:
            return longest
        traits = self._traits_of(opening)
        same = (self._latest.get((opening.end, call.route.server)), self._latest.get(opening.end))
        if opening.end and (versions := [at for at in (*same, self._latest_with(traits[0])) if at is not None]):
            # A version that is still cached says more than an identical one that has expired.
            alive = (at for at in versions if call.request.time - self._calls[at].request.time <= call.route.lifetime)
            return next(alive, versions[0])
        texts = {text for block in opening.blocks for text in block.texts}

        def overlap(at: int) -> float:
            blocks = self._calls[at].prompt.opening.blocks
            common = sum(p.tokens * p.weight for block in blocks for p in block.pieces if p.text in texts)
            return max(common, shared if at == longest else 0)

        candidates = {longest, *map(self._latest_with, traits)} - {None}
        common, best = max(((overlap(at), at) for at in candidates if at is not None), default=(0, None))
        return best if common >= min(NEGLIGIBLE, max(call.prompt.size / 2, 5)) else None

    def _latest_with(self, trait: Hashable) -> int | None:
        latest, unindexed = self._latest, self._unindexed
        while unindexed and unindexed[-1] > latest.get(trait, -1):
            index = unindexed.pop()
            for found in self._traits_of(self._calls[index].prompt.opening):
                if index > latest.get(found, -1):
                    latest[found] = index
        return latest.get(trait)

    def _traits_of(self, opening: Opening) -> tuple[Hashable, ...]:
        """What versions of one opening tend to share: all that is stable, the tools, and the longest line or text."""
        if (traits := self._traits.get(opening)) is None:
            tools = [tool.content for tool in opening.tools]
            pieces = [piece for block in opening.blocks[opening.tool_count :] for piece in block.pieces]
            stable = [piece.text for piece in pieces if piece.section != TOOLS and piece.section not in self._varying]
            outlines = [(len(text) - text.endswith("\n"), text[:60].rstrip()) for text in stable if not text.isspace()]
            tool_set, largest = frozenset(tools), max(stable, key=len, default="")
            found = (hash((tool_set, *outlines)), hash(tool_set), ("start", largest[:80]), ("end", largest[-80:]))
            traits = self._traits[opening] = self._trait_sets.setdefault(found, found)
        return traits


def _has_turns(history: Path) -> bool:
    """Whether it holds a reply. One at the very end is only a prefill."""
    return any(history[at].block.role == ASSISTANT for at in range(len(history) - 2, -1, -1))
