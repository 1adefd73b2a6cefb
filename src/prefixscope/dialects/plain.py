"""Plain-text completions: one string, cut at speakers and paragraphs so that requests can share its parts."""

import re
from itertools import pairwise
from typing import Any

from prefixscope.dialects.base import Dialect, Message, Part
from prefixscope.dialects.wire import Json
from prefixscope.prompts.blocks import Kind
from prefixscope.prompts.prompt import ASSISTANT

# Both start with a literal line break, which `re` skips to; an anchor would be tried at every character.
_SPEAKER = re.compile(
    r"\n(?=(?:<\|im_start\|>|<\|start_header_id\|>|<start_of_turn>|### ?)?"
    r"(?:(user|human|question|用户)|(assistant|ai|model|answer|助手))(?:[:：\n]|<\|))",
    re.IGNORECASE,
)
_PARAGRAPH_END = re.compile(r"\n\n(?=[^\s/])")


class PlainText(Dialect):
    name = "plain text"
    history_key = "prompt"
    parameter_keys = ("cache_salt", "cache_prompt")

    def tools(self, item: Any) -> list[Part]:
        return []

    def content(self, value: Any) -> list[Part]:
        cuts = (0, *(found.end() for found in _PARAGRAPH_END.finditer(value)), len(value))
        return [Part(Kind.TEXT, text, text) for start, end in pairwise(cuts) if (text := value[start:end])]

    def messages(self, item: Any) -> list[Message]:
        """What comes before the first speaker is the system text."""
        if not isinstance(item, str):
            raise ValueError("the prompt is token ids, not text")
        turns = list(_SPEAKER.finditer("\n" + item))  # so each match starts where its line does in `item`
        if not turns:
            return [Message("user", self.content(item), opens=False)]
        system = item[: turns[0].start()]
        messages = [Message("system", [Part(Kind.TEXT, system, system)], opens=False)] if system else []
        for turn, end in zip(turns, [*(turn.start() for turn in turns[1:]), len(item)], strict=True):
            messages.append(Message("user" if turn[1] else ASSISTANT, self.content(item[turn.start() : end]), False))
        return messages

    def parameters(self, fields: Json) -> Json:
        return {
            "cache_salt": fields.get("cache_salt"),
            "cache_prompt": False if fields.get("cache_prompt") is False else None,
        }

    def reply(self, response: Json) -> list[Message]:
        return []
