"""Where a replay goes, and the one key that may go with it."""

import re
from collections.abc import Mapping

import httpx
from msgspec import Struct

from prefixscope.capture.credentials import holds_credentials
from prefixscope.capture.replay.apis import APIS
from prefixscope.capture.upstream import Upstream
from prefixscope.dialects.base import Dialect
from prefixscope.dialects.detect import ANTHROPIC, CHAT, CONVERSE, GEMINI, PLAIN, RESPONSES
from prefixscope.errors import InputError
from prefixscope.logs.calls import is_model_url

OWN_VARIABLE = "PREFIXSCOPE_API_KEY"


class _Provider(Struct):
    host: str
    """A regular expression for the whole host name."""
    variables: tuple[str, ...]
    dialects: tuple[Dialect, ...]


_OPENAI_DIALECTS = (CHAT, RESPONSES, PLAIN)
_PROVIDERS = (
    _Provider(r"api\.anthropic\.com", ("ANTHROPIC_API_KEY",), (ANTHROPIC, CHAT)),
    _Provider(r"([a-z]{2}\.)?api\.openai\.com", ("OPENAI_API_KEY",), _OPENAI_DIALECTS),
    _Provider(r"api\.deepseek\.com", ("DEEPSEEK_API_KEY",), (*_OPENAI_DIALECTS, ANTHROPIC)),
    _Provider(r"generativelanguage\.googleapis\.com", ("GOOGLE_API_KEY", "GEMINI_API_KEY"), (GEMINI, CHAT)),
    _Provider(r"openrouter\.ai", ("OPENROUTER_API_KEY",), (*_OPENAI_DIALECTS, ANTHROPIC)),
    # Only a region may follow the service: a bucket can be named bedrock-runtime, and has a host there too.
    _Provider(
        r"bedrock-runtime\.[a-z]{2}(-[a-z]+)+-\d\.amazonaws\.com",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        (CONVERSE, CHAT, RESPONSES),
    ),
)


class Destination(Upstream):
    def __init__(self, address: str, environment: Mapping[str, str]) -> None:
        super().__init__(address, "--to")
        self.name = self.url.netloc.decode()
        self._provider = next((known for known in _PROVIDERS if re.fullmatch(known.host, self.url.host)), None)
        variables = self._provider.variables if self._provider else (OWN_VARIABLE,)
        self.variable = next((name for name in variables if environment.get(name, "").strip()), variables[-1])
        self.key = environment.get(self.variable, "").strip() or None
        if holds_credentials(self.url):
            raise InputError(f"--to must not hold a password or key; put the key in {self.variable}")
        if self._provider and not self.key:
            raise InputError(f"{self.name} needs a key: set {self.variable}")
        if self.key and not re.fullmatch(r"[!-~]+", self.key):
            raise InputError(f"{self.variable} holds a space or another character that no key has")
        if self.key and self.url.scheme != "https" and not self.is_loopback:
            raise InputError(f"{self.variable} is set, and a key is not sent to {self.name} unencrypted; use https://")

    @property
    def is_provider(self) -> bool:
        return self._provider is not None

    def takes(self, dialect: Dialect) -> bool:
        return self._provider is None or dialect in self._provider.dialects

    def endpoint(self, dialect: Dialect, model: str) -> httpx.URL:
        """An address that is already a model's endpoint is used as it is."""
        if is_model_url(self.url.path):
            return self.url.copy_with(fragment=None)
        api = APIS[dialect]
        path, _, query = (("" if self.names_version else api.version) + api.path(model)).partition("?")
        return self.locate(path.encode(), query.encode())

    def headers(self, dialect: Dialect) -> dict[str, str]:
        # A compressed stream is held back in blocks, which would hide its first token.
        plain = {"content-type": "application/json", "accept-encoding": "identity", "user-agent": "prefixscope"}
        return plain | APIS[dialect].headers(self.key, self.is_provider)
