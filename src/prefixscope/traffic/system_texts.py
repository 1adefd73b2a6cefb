"""System texts as sentences, kept once each until the whole log shows where their sections are."""

from msgspec import Struct

from prefixscope.dialects.base import Message
from prefixscope.prompts.variation import BLOCK_BREAK, Sentences, SystemText


class SystemBlock(Struct, frozen=True, gc=False):
    role: str
    opens: bool
    lifetime: int | None


class System(Struct, eq=False, gc=False):
    """System text before it is cut into sections, which takes the whole log."""

    text: SystemText
    blocks: tuple[SystemBlock, ...]


class SystemTexts:
    """Interns system texts, whatever dialect and markers they came with."""

    def __init__(self) -> None:
        self._sentences = Sentences()
        self._texts: dict[tuple[tuple[str, ...], tuple[bool, ...]], SystemText] = {}
        self._systems: dict[tuple[SystemText, tuple[SystemBlock, ...]], System] = {}
        self._joined: dict[tuple[System, System], System] = {}
        self.empty = self._intern((), (), ())

    def system(self, messages: list[Message]) -> System:
        sentences: list[str] = []
        blocks: list[SystemBlock] = []
        unterminated = []
        for message in messages:
            opens = message.opens
            for part in message.parts:
                if text := part.text or " ".join(media.label for media in part.media):
                    if blocks:
                        sentences.append(BLOCK_BREAK)
                    unterminated.append(not text.endswith("\n"))
                    sentences += self._sentences.of(text + "\n" * unterminated[-1])
                    blocks.append(SystemBlock(message.role, opens, part.lifetime))
                    opens = False
                elif blocks and part.lifetime is not None:
                    blocks[-1] = SystemBlock(blocks[-1].role, blocks[-1].opens, part.lifetime)
        return self._intern(tuple(sentences), tuple(unterminated), tuple(blocks))

    def joined(self, first: System, second: System) -> System:
        if not (first.blocks and second.blocks):
            return first if first.blocks else second
        if (system := self._joined.get((first, second))) is None:
            sentences = (*first.text.sentences, BLOCK_BREAK, *second.text.sentences)
            unterminated = first.text.unterminated + second.text.unterminated
            system = self._joined[first, second] = self._intern(sentences, unterminated, first.blocks + second.blocks)
        return system

    def _intern(
        self, sentences: tuple[str, ...], unterminated: tuple[bool, ...], blocks: tuple[SystemBlock, ...]
    ) -> System:
        text = self._texts.setdefault((sentences, unterminated), SystemText(sentences, unterminated))
        return self._systems.setdefault((text, blocks), System(text, blocks))
