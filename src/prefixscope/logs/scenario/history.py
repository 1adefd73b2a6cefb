"""What a session remembers: all of its turns, a sliding window, or a summary and the latest turns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from prefixscope.logs.scenario.bodies import Spoken
from prefixscope.logs.scenario.schema import Prompt
from prefixscope.logs.scenario.templates import Template


@dataclass
class History:
    turns: list[Spoken] = field(default_factory=list)
    summary: str = ""
    task: str = ""
    """The latest user message among the dropped turns."""

    def trim(self, prompt: Prompt, fill: Callable[[Template], str]) -> bool:
        """Apply the prompt's limit. True if turns were replaced by a summary just now."""
        trimmed = False
        if prompt.max_history is not None and len(self.turns) > prompt.max_history:
            trimmed = True
            kept = prompt.max_history if prompt.trim_to is None else min(prompt.trim_to, prompt.max_history)
            dropped = len(self.turns) - kept
            self.task = next((turn.user for turn in reversed(self.turns[:dropped]) if turn.user), self.task)
            del self.turns[:dropped]
        if prompt.summary and (trimmed or (self.summary and prompt.rewrite_summary)):
            self.summary = fill(prompt.summary)
        return trimmed and bool(self.summary)

    def leading_to(self, user: str) -> list[Spoken]:
        turns = [*self.turns, Spoken(user)]
        # A conversation must open with the user, even when the cut falls in a run of tool calls.
        opening = self.summary or ("" if turns[0].user else self.task)
        return [Spoken(opening), *turns] if opening else turns
