"""A prompt as the model gets it, once the provider has left out or moved what it does."""

from prefixscope.caches.routes import Route
from prefixscope.prompts.blocks import Block, Kind
from prefixscope.prompts.prompt import (
    BILLING,
    DEFERRED_TOOL,
    WEB_TOOL,
    HistoryMap,
    Opening,
    Path,
    Prompt,
    Tree,
    tidy_marks,
)


class Visible:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._openings: dict[tuple[Opening, bool, bool], Opening] = {}
        self._without_thinking = HistoryMap(tree, lambda block: None if block.kind is Kind.THINKING else block)

    def prompt(self, prompt: Prompt, route: Route) -> Prompt:
        opening, history, marks = prompt.opening, prompt.history, prompt.marks
        if opening.special or (route.rules.tools_last and opening.tool_count):
            key = (opening, route.drops_billing, route.rules.tools_last)
            opening = self._openings.get(key) or self._openings.setdefault(key, self._opening(*key))
        if route.strips_thinking and self._tree.store.has_thinking and (asked := _last_question(history)):
            earlier = history[:asked]
            kept = self._without_thinking.path(earlier)
            if dropped := asked - len(kept):
                moved = self._without_thinking.marks(earlier, tuple(mark for mark in marks if mark[0] <= asked))
                marks = tidy_marks([*moved, *((depth - dropped, life) for depth, life in marks if depth > asked)])
                history = self._tree.extend(kept, [node.block for node in history[asked:]])
        if opening is prompt.opening and history is prompt.history:
            return prompt
        return Prompt(prompt.setup, opening, history, marks)

    def _opening(self, opening: Opening, drops_billing: bool, tools_last: bool) -> Opening:
        blocks = opening.entries()
        tools, rest = blocks[: opening.tool_count], blocks[opening.tool_count :]
        tools.sort(key=lambda pair: pair[0].role == WEB_TOOL)  # switching one on keeps the other tools cached
        shown: list[tuple[Block | None, int | None]] = list(rest)
        if drops_billing and rest and rest[0][0].role == BILLING:
            shown[0] = (None, None)
        shown = [*shown, *tools] if tools_last else [*tools, *shown]
        return self._tree.marked_opening(
            (None if block and block.role == DEFERRED_TOOL else block, lifetime) for block, lifetime in shown
        )


def _last_question(history: Path) -> int:
    """How many blocks there are up to the last user content that is not a tool result."""
    for depth in range(len(history), 0, -1):
        block = history[depth - 1].block
        if block.role == "user" and block.kind is not Kind.RESULT:
            return depth
    return 0
