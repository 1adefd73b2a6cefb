"""How each dialect is sent: its endpoint, the fields that stream a reply and keep it short, and its first token."""

import re
from abc import ABC, abstractmethod
from urllib.parse import quote

from msgspec import Struct

from prefixscope.dialects.base import Dialect
from prefixscope.dialects.detect import ANTHROPIC, CHAT, CONVERSE, GEMINI, PLAIN, RESPONSES
from prefixscope.dialects.gemini import field
from prefixscope.dialects.wire import Json, dig, without

LEAST_BUDGET = 1_024
"""The smallest thinking budget that Claude takes."""
_BUDGETS = (
    ("thinking", "budget_tokens"),
    ("reasoning", "max_tokens"),
    ("additionalModelRequestFields", "thinking", "budget_tokens"),
    ("additionalModelRequestFields", "reasoning_config", "budget_tokens"),
)
# Other spellings of the cap, and fields that add to the output or leave it stored.
_OUTPUT_FIELDS = (
    *("max_tokens", "max_completion_tokens", "max_new_tokens", "max_tokens_to_sample", "n_predict", "min_tokens"),
    *("n", "best_of", "prediction", "store"),
)
_OPENAI_REASONER = re.compile(r"(^|/)(gpt-[5-9]|o[1-9])")


class Target(Struct):
    """What one request is shaped for."""

    model: str | None
    cap: int
    at_openai: bool


class Api(ABC):
    version = "/v1"
    first_token: re.Pattern[bytes]
    """Matches a stream once the model has begun to write. Servers send other events while they read the prompt."""
    least_cap = 1
    model_in_path = False

    @abstractmethod
    def path(self, model: str) -> str: ...

    @abstractmethod
    def shape(self, options: Json, target: Target) -> Json:
        """The request's fields other than its prompt, for a streamed reply of at most `target.cap` tokens."""

    def headers(self, key: str | None, at_provider: bool) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}


class _Messages(Api):
    first_token = re.compile(rb"content_block_start|message_delta")

    def path(self, model: str) -> str:
        return "/messages"

    def shape(self, options: Json, target: Target) -> Json:
        # The first two are Bedrock's and Vertex's spelling of headers; the others name earlier responses.
        kept = without(options, ("anthropic_version", "anthropic_beta", "diagnostics", "fallback_credit_token"))
        return kept | {"max_tokens": target.cap, "stream": True}

    def headers(self, key: str | None, at_provider: bool) -> dict[str, str]:
        # Some gateways and engines read only a bearer token.
        bearer = {} if at_provider else super().headers(key, at_provider)
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {}) | bearer


class _Chat(Api):
    first_token = re.compile(
        rb'"(?:content|text|reasoning(?:_content)?|finish_reason)":\s*"[^"]|"tool_calls":\s*\[\s*\{'
    )

    def path(self, model: str) -> str:
        return "/chat/completions"

    def shape(self, options: Json, target: Target) -> Json:
        streamed = {"stream": True, "stream_options": {"include_usage": True}}
        return without(options, _OUTPUT_FIELDS) | {self._cap_field(target): target.cap} | streamed

    def _cap_field(self, target: Target) -> str:
        """OpenAI's reasoning models refuse the older name, and some other servers know no other."""
        newer = target.at_openai or _OPENAI_REASONER.search(target.model or "")
        return "max_completion_tokens" if newer else "max_tokens"


class _Completions(_Chat):
    def path(self, model: str) -> str:
        return "/completions"

    def _cap_field(self, target: Target) -> str:
        return "max_tokens"


class _Responses(Api):
    first_token = re.compile(rb"response\.(?:output_item\.added|\w+\.delta|incomplete|completed)")
    least_cap = 16

    def path(self, model: str) -> str:
        return "/responses"

    def shape(self, options: Json, target: Target) -> Json:
        # `type` is the frame of a call made over a WebSocket.
        kept = without(options, ("background", "background_options", "type"))
        return kept | {"max_output_tokens": target.cap, "stream": True}


class _Gemini(Api):
    version = "/v1beta"
    first_token = re.compile(rb'"candidates"')
    model_in_path = True

    def path(self, model: str) -> str:
        return f"/models/{quote(model.removeprefix('models/'), safe='')}:streamGenerateContent?alt=sse"

    def shape(self, options: Json, target: Target) -> Json:
        config = field(options, "generationConfig") or {}
        config = without(config, ("max_output_tokens", "candidateCount", "candidate_count"))
        return without(options, ("generation_config",)) | {"generationConfig": config | {"maxOutputTokens": target.cap}}

    def headers(self, key: str | None, at_provider: bool) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}


class _Converse(Api):
    version = ""
    first_token = re.compile(rb"contentBlock(?:Start|Delta)|messageStop")
    model_in_path = True

    def path(self, model: str) -> str:
        return f"/model/{quote(model, safe='')}/converse-stream"

    def shape(self, options: Json, target: Target) -> Json:
        return options | {"inferenceConfig": (options.get("inferenceConfig") or {}) | {"maxTokens": target.cap}}


APIS: dict[Dialect, Api] = {
    ANTHROPIC: _Messages(),
    CHAT: _Chat(),
    PLAIN: _Completions(),
    RESPONSES: _Responses(),
    GEMINI: _Gemini(),
    CONVERSE: _Converse(),
}


class Budgets:
    """Shrinks thinking budgets, which the cap must exceed. Different ones stay different, as the cache can tell."""

    def __init__(self) -> None:
        self._shrunk: dict[int, int] = {}

    def shrink(self, options: Json) -> int:
        """Change the request's budget in place, and return it; 0 if it has none."""
        for *parents, name in _BUDGETS:
            holder = dig(options, *parents)
            if isinstance(budget := dig(holder, name), int) and budget > 0:
                if budget >= LEAST_BUDGET:
                    budget = holder[name] = self._shrunk.setdefault(budget, LEAST_BUDGET + len(self._shrunk))
                return budget
        return 0
