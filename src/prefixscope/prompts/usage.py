"""What a provider reported for one request."""

import msgspec


class Usage(msgspec.Struct, frozen=True, gc=False):
    """Token counts with one meaning for every provider. None is unknown, which differs from zero."""

    input: int
    """All input tokens, cache reads and writes included."""
    read: int | None = None
    write: int | None = None
    write_long: int | None = None
    """The part of `write` that was stored for the provider's longer lifetime."""
    output: int | None = None
