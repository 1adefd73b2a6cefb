"""Size each distinct piece once, so that prompts add up to the input totals that providers reported."""

from prefixscope.caches.routes import Route
from prefixscope.prompts.blocks import Block, Kind, Piece, Store
from prefixscope.prompts.prompt import Path, Prompt, size_of

_TEXT_KINDS = (Kind.TEXT, Kind.SYSTEM)
_LEAST_WEIGHT = 0.2
_MOST_SCALE = 3
"""No two tokenizers differ by more; a total that does is about something else."""
_OPENAI_TOOL_WEIGHT = 0.7
"""OpenAI shows tools to the model as type declarations, which are shorter than their JSON."""


class Calibrator:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._counted: dict[str, list[float]] = {}
        """For each model, the calibrated size of its new pieces so far, and their tokens."""
        self._scales: dict[str, float] = {}

    def calibrate(self, prompt: Prompt, route: Route, total: int | None) -> float:
        """Size the new parts of a prompt. Returns the scale that makes it add up to the total."""
        opening, history = prompt.opening.path, prompt.history
        sized_opening, sized_history = _sized_depth(opening), _sized_depth(history)
        new_opening = [node.block for node in opening[sized_opening:]]
        new_history = [node.block for node in history[sized_history:]]
        hidden = route.lead + route.gap
        if new_opening or new_history:
            known = hidden + size_of(opening, sized_opening) + size_of(history, sized_history)
            self._weigh(prompt, route, total, known, new_opening, new_history)
            self.measure(opening, sized_opening)
            self.measure(history, sized_history)
        model = prompt.setup.model
        if total is None:
            return self._scales.get(model, 1.0)
        scale = max(0, total - route.closing) / max(1e-9, hidden + prompt.size)
        if 1 / _MOST_SCALE < scale < _MOST_SCALE:
            self._scales.setdefault(model, scale)
        return scale

    def measure(self, path: Path, depth: int | None = None) -> None:
        """Size a path with the weights that its pieces have now, and keep those."""
        depth = _sized_depth(path) if depth is None else depth
        size = size_of(path, depth)
        for node in path[depth:]:
            block = node.block
            node.size = size = size + (block.size if block.size >= 0 else self.measure_block(block))

    def measure_block(self, block: Block) -> float:
        if block.size < 0:
            for piece in block.pieces:
                piece.calibrated = True
            self._store.measure(block)
        return block.size

    def _weigh(
        self, prompt: Prompt, route: Route, total: int | None, known: float, opening: list[Block], history: list[Block]
    ) -> None:
        model, exact = prompt.setup.model, route.own_tokens
        counted = self._counted.setdefault(model, [0.0, 0.0])
        usual = counted[0] / counted[1] if counted[1] and not exact else 1.0
        fresh: list[Piece] = []
        less_certain: list[Piece] = []
        estimate = 0.0
        for at, block in enumerate((*opening, *history)):
            if block.size >= 0:
                known += block.size
                continue
            for piece in block.pieces:
                if not piece.calibrated:
                    shorter = route.rules.name == "openai" and block.kind is Kind.TOOL
                    piece.weight = 1.0 if piece.opaque else usual * (_OPENAI_TOOL_WEIGHT if shorter else 1)
                    fresh.append(piece)
                    if block.kind not in _TEXT_KINDS if exact else at >= len(opening):
                        less_certain.append(piece)
                    estimate += piece.tokens * piece.weight
            known += len(block.frame) + self._store.size_of(block.pieces)
        # Text that another model's totals have sized cannot tell how this one counts; the scale takes that up.
        if total is None or not estimate or (model not in self._scales and self._scales and known > 3 * estimate):
            return
        missing = (total - route.closing) / self._scales.get(model, 1.0) - known

        # The difference goes to the pieces whose size is least certain, if they can bear it.
        opaque = [piece for piece in fresh if piece.opaque]
        for pieces in filter(None, (opaque, less_certain if exact or known > 2 * estimate else None, fresh)):
            size = sum([piece.tokens * piece.weight for piece in pieces])
            if size and (factor := 1 + missing / size) >= _LEAST_WEIGHT:
                for piece in set(pieces):
                    piece.weight *= factor
                    if not piece.opaque and factor < _MOST_SCALE:
                        counted[0] += piece.tokens * piece.weight
                        counted[1] += piece.tokens
                return


def _sized_depth(path: Path) -> int:
    depth = len(path)
    while depth and path[depth - 1].size < 0:
        depth -= 1
    return depth
