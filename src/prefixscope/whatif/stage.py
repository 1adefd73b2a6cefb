"""One edit of a plan, applied to a log that may grow."""

from msgspec.structs import replace

from prefixscope.prompts.prompt import Prompt, common_depth
from prefixscope.whatif.edit import Bench, Edit, OutdatedError, Progress, Prompts, carry_on


class Stage:
    def __init__(self, edit: Edit, source: Bench, given: Prompts, progress: Progress) -> None:
        """`source` and `given` are what the edits before it leave. Raises InputError if the edit does not fit them."""
        self._edit, self._source, self._given = edit, source, given
        self.bench = source.fork(given[:], progress)
        self._tree = self.bench.tree
        self.prompts = list(edit.apply(self.bench, given))

    def catch_up(self) -> bool:
        """Edit the prompts that `given` has gained. False if they change how earlier ones are edited."""
        if (start := len(self.prompts)) == len(self._given):
            return True
        source = self._source
        names = {"varying": set(source.varying), "sections": dict(source.sections)}
        bench = replace(self.bench, tree=self._tree, start=start, progress=carry_on, **names)
        for prompt, previous in zip(self._given[start:], bench.previous_turns(), strict=True):
            bench.received.append(self._replanted(prompt, previous))
        for note in source.notes:
            bench.note(note)
        try:
            self.prompts += self._edit.apply(bench, bench.received[start:])
        except OutdatedError:
            return False
        return True

    def _replanted(self, prompt: Prompt, previous: int | None) -> Prompt:
        """The prompt in this stage's tree, which was forked before the prompt's nodes were made."""
        known = 0 if previous is None else common_depth(self._given[previous].history, prompt.history)
        start = () if previous is None else self.bench.received[previous].history[:known]
        history = self._tree.extend(start, [node.block for node in prompt.history[known:]])
        opening = self._tree.opening(prompt.opening.blocks, prompt.opening.marks)
        return Prompt(prompt.setup, opening, history, prompt.marks)
