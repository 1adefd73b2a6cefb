"""One request of a log, with what is known around its prompt."""

from msgspec import Struct

from prefixscope.prompts.blocks import Block
from prefixscope.prompts.prompt import Prompt
from prefixscope.prompts.usage import Usage


class Request(Struct, eq=False, gc=False):
    index: int
    """In order of time, from 0."""
    record: int
    """Its place among the calls as the files hold them, from 0."""
    origin: str
    prompt: Prompt
    time: float
    """Epoch seconds. A request without a time takes that of the one before it, or 0."""
    timed: bool = False
    first_token: float | None = None
    """Seconds until the reply began."""
    session_id: str | None = None
    service: str | None = None
    usage: Usage | None = None
    reply: tuple[Block, ...] | None = None
    provider_diagnosis: str | None = None
    logged: bool = True
    """False where the log has no prompt. One of the reported size then stands in for it."""
    unseen: tuple[str, ...] = ()
    """The parts of the prompt that the log does not show."""
    markers_logged: bool = True
    compacted: bool = False
    scale: float = 1.0
    """Makes the prompt's calibrated size equal the reported total."""

    @property
    def number(self) -> int:
        return self.index + 1
