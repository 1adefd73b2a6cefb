"""Keep credentials out of a recording, without touching the prompt around them."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import httpx

REMOVED = "[removed]"

_SECRET_NAME = re.compile(
    r"""(?: auth | authorization | authentication | token | secrets? | passw(?:or)?d | credentials? | cookie | jwt
          | (?:^|api|access|secret|private|subscription|virtual|auth|functions|goog) [-_]? key (?:[-_]?id)?
          | ^sig | signature | connection_string )$""",
    re.VERBOSE | re.IGNORECASE,
)
# What the model reads or writes. A tool's parameter named "password" is part of the prompt, and no credential.
_PROMPT_FIELDS = frozenset(
    {"messages", "input", "system", "instructions", "prompt", "contents", "chat_template_kwargs"}
    | {"properties", "$defs", "definitions", "input_schema", "inputSchema", "schema", "input_examples"}
    | {"choices", "content", "output", "candidates"}
)
_URL_ORIGIN = re.compile(r"(\w+://)(?:[^/?#]*@)?([^/?#]*)")


def sent_credentials(url: httpx.URL, headers: httpx.Headers) -> Iterator[str]:
    """The credentials that a request carries outside its body."""
    yield from (url.username, url.password, base64.b64encode(f"{url.username}:{url.password}".encode()).decode())
    for name, value in (*url.params.multi_items(), *headers.multi_items()):
        if name == "cookie":
            yield from (cookie.partition("=")[2].strip() for cookie in value.split(";"))
        elif _SECRET_NAME.search(name):
            scheme, _, credential = value.rpartition(" ")
            yield credential
            if scheme.lower() == "basic":
                with suppress(ValueError):
                    yield base64.b64decode(credential).decode().partition(":")[2]


def holds_credentials(url: httpx.URL) -> bool:
    return bool(url.userinfo) or any(map(_SECRET_NAME.search, url.params))


class Scrubber:
    """Removes credential fields, and the known credentials wherever they are repeated."""

    def __init__(self, credentials: Iterable[str]) -> None:
        self._known = sorted(set(filter(_is_distinctive, credentials)), key=len, reverse=True)
        self.found: list[str] = []
        """The values of the credential fields met so far."""
        self.changed = False

    def clean(self, value: Any, name: str = "", in_prompt: bool = False, secret: bool = False) -> Any:
        if isinstance(value, str):
            cleaned = self._clean_text(value, name, in_prompt, secret)
            self.changed |= cleaned != value
            return cleaned
        if isinstance(value, list):
            return [self.clean(item, name, in_prompt, secret) for item in value]
        if not isinstance(value, dict):
            return value
        # A remote tool's settings can also stand in the history, as the result of a tool search.
        if in_prompt and value.get("type") != "mcp":
            return {key: self.clean(item, key, True) for key, item in value.items()}
        return {
            key: self.clean(item, key, key in _PROMPT_FIELDS and not secret, secret or _holds_secret(key, name))
            for key, item in value.items()
        }

    def _clean_text(self, text: str, name: str, in_prompt: bool, secret: bool) -> str:
        if secret and text and name != "type":
            self.found.append(text.rpartition(" ")[2])
            return REMOVED
        # Hosted MCP servers put their key in the path as well as in the query.
        if not in_prompt and name.endswith(("url", "endpoint", "api_base")) and (url := _URL_ORIGIN.match(text)):
            text = url[1] + url[2]
        for credential in self._known:
            text = text.replace(credential, REMOVED)
        return text


def _holds_secret(name: str, parent: str) -> bool:
    return parent.endswith("headers") or _SECRET_NAME.search(name) is not None


def _is_distinctive(credential: str) -> bool:
    """Local servers take stand-ins such as "ollama" or "EMPTY", and those words must survive in a prompt."""
    return len(credential) >= (8 if any(map(str.isdigit, credential)) else 12)
