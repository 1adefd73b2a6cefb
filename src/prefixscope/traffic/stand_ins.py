"""Histories that a log does not spell out: rebuilt from earlier records, or replaced by blocks of the right size."""

from prefixscope.prompts.blocks import NOT_LOGGED, Block, Kind
from prefixscope.prompts.prompt import ASSISTANT, DEFAULT_LIFETIME, Marks, Path, Tree
from prefixscope.traffic.drafts import Draft

_LONG_LIFETIME = 86_400
_SHRUNK = 0.7
"""A prompt under this share of the one before is taken as a new history rather than the same one with less thinking."""
_THREADS = 8
_TYPICAL_REPLY = 200


class _Thread:
    """The latest of a run of usage-only requests that seem to continue one another."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.path: Path = ()
        self.total = 0
        self.lifetime = DEFAULT_LIFETIME


class StandIns:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._threads: dict[str | None, list[_Thread]] = {}
        self._responses: dict[str, tuple[Draft, Path, str | None]] = {}

    def for_usage(self, draft: Draft, total: int) -> tuple[Path, Marks]:
        """A history that grows as the reported input does, marked at its end as agents mark theirs."""
        threads = self._threads.setdefault(draft.session_id, [])
        fitting = [thread for thread in reversed(threads) if total >= _SHRUNK * thread.total and not draft.compacted]
        thread = next((thread for thread in fitting if thread.model == draft.setup.model), None)
        if thread is None or thread.total < _SHRUNK * total:  # a switch of model continues the larger conversation
            thread = max(fitting, key=lambda thread: thread.total, default=None)
        if draft.compacted:
            threads.clear()
        if thread:
            threads.remove(thread)
        thread = thread or _Thread(draft.setup.model)
        threads[:] = [*threads[-_THREADS:], thread]
        if total > thread.total:
            block = self._block(draft, ASSISTANT if thread.path else "user", total - thread.total)
            thread.path = self._tree.extend(thread.path, [block])
        thread.model, thread.total = draft.setup.model, total
        if draft.usage and draft.usage.write:
            thread.lifetime = _LONG_LIFETIME if draft.usage.write_long else DEFAULT_LIFETIME
        return thread.path, ((len(thread.path), thread.lifetime),)

    def whole_history(self, draft: Draft, history: Path, marks: Marks) -> tuple[Path, Marks, str | None]:
        """The history with what the server holds put in front, and what of that the log does not show."""
        start: Path = ()
        unseen = draft.hidden
        if draft.previous_id and (previous := self._responses.get(draft.previous_id)):
            earlier, start, unseen = previous
            reply = earlier.reply
            if reply is None:
                size = (earlier.usage and earlier.usage.output) or _TYPICAL_REPLY
                reply, unseen = (self._block(earlier, ASSISTANT, size),), "an earlier reply"
            start = self._tree.extend(start, reply)
        elif draft.previous_id or draft.hidden:
            unseen = draft.hidden or "the earlier turns that the server holds"
            start = self._tree.extend((), [self._block(draft, "user", _TYPICAL_REPLY)])
        if start:
            history = self._tree.extend(start, [node.block for node in history])
            marks = tuple((depth + len(start), lifetime) for depth, lifetime in marks)
        if draft.response_id:
            self._responses[draft.response_id] = (draft, history, unseen)
        return history, marks, unseen

    def _block(self, draft: Draft, role: str, tokens: int) -> Block:
        store = self._tree.store
        label = f"{NOT_LOGGED}: {role} text of call {draft.record + 1}]"
        return store.block(Kind.MEDIA, role, False, (store.piece(label, tokens=tokens),))
