"""One request as a cache handled it."""

from msgspec import Struct

from prefixscope.caches.prices import Tariff
from prefixscope.caches.routes import Route
from prefixscope.prompts.prompt import Prompt, size_of
from prefixscope.prompts.request import Request


class Call(Struct, eq=False, gc=False):
    request: Request
    prompt: Prompt
    """As the model gets it, after any edits."""
    route: Route
    total: int
    tariff: Tariff | None
    read: int = 0
    write: int = 0
    write_long: int = 0
    cost: float | None = None

    def place(self, size: float) -> int:
        """The token at which the prompt's first `size` ends."""
        if size <= 0:
            return 0
        route, end = self.route, self.prompt.opening.end
        hidden = route.lead + route.gap if size > (end.size if end else 0) + 1e-6 else route.lead
        token = round((hidden + size) * self.request.scale)
        return token if token < self.total else self.total

    def size_at(self, token: int) -> float:
        """The inverse of `place`."""
        size = token / (self.request.scale or 1) - self.route.lead
        opening = size_of(self.prompt.opening.path)
        return size if size <= opening else max(opening, size - self.route.gap)

    @property
    def reported_read(self) -> int | None:
        return self.request.usage.read if self.request.usage else None

    @property
    def reported_cost(self) -> float | None:
        usage = self.request.usage
        if usage is None or usage.read is None or self.tariff is None:
            return None
        return self.tariff.cost(usage.input, usage.read, usage.write or 0, self.reported_long_write)

    @property
    def reported_long_write(self) -> int:
        """Where usage has no split by lifetime, the request's markers give it."""
        usage = self.request.usage
        if usage is None or not usage.write:
            return 0
        if usage.write_long is not None:
            return usage.write_long
        lifetime, prompt = self.route.rules.long_lifetime, self.prompt
        if self.route.lifetime == lifetime:
            return usage.write
        marks = prompt.opening.marks or prompt.marks
        if not (lifetime and marks and marks[0][1] >= lifetime):
            return 0
        size = 0.0
        for path, marks in ((prompt.opening.path, prompt.opening.marks), (prompt.history, prompt.marks)):
            before = prompt.size - path[-1].size if path and path is prompt.history else 0.0
            for depth, asked in marks:
                if asked < lifetime:
                    return min(usage.write, max(0, self.place(size) - (usage.read or 0)))
                size = before + path[depth - 1].size
        return usage.write

    @property
    def output_cost(self) -> float | None:
        usage, tariff = self.request.usage, self.tariff
        if usage is None or usage.output is None or tariff is None or tariff.output is None:
            return None
        return usage.output * tariff.output
