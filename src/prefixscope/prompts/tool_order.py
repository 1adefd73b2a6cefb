"""A repeatable order for tools: the listed ones in their places, all others by name at a marker."""

from collections import Counter
from collections.abc import Collection, Sequence

from prefixscope.errors import InputError

UNLISTED = "<unlisted-tools>"


def order_tools(
    names: Sequence[str], order: Sequence[str] | None = None, known: Collection[str] | None = None
) -> list[int]:
    """The indexes of `names` in their new order. None is dropped, and equal names keep their order.

    With no `order`, all are sorted by name. `known` holds every tool that exists, where one request shows only some:
    `order` may list those, and they are skipped.
    """
    order = [UNLISTED] if order is None else order
    check_tool_order(order, names if known is None else {*known, *names})
    places = {name: place for place, name in enumerate(order)}
    # UTF-16 code units, as JavaScript clients sort.
    keys = [(places.get(name, places[UNLISTED]), name.encode("utf-16-be", "surrogatepass")) for name in names]
    return sorted(range(len(names)), key=keys.__getitem__)


def check_tool_order(order: Sequence[str], known: Collection[str]) -> None:
    """Raise InputError unless `order` can be applied to the `known` tools."""
    names = set(known)
    if UNLISTED in names:
        raise InputError(f"no tool may be named {UNLISTED}: a tool order uses that name for all unlisted tools")
    if repeated := [name for name, count in Counter(order).items() if count > 1]:
        raise InputError(f"the tool order repeats {', '.join(map(repr, repeated))}")
    if UNLISTED not in order:
        raise InputError(f"the tool order must contain {UNLISTED}, where all other tools go")
    if unknown := [name for name in order if name != UNLISTED and name not in names]:
        raise InputError(
            f"the tool order names unknown tools: {', '.join(map(repr, unknown))}; "
            f"the known ones are {', '.join(map(repr, sorted(names))) or 'none'}"
        )
