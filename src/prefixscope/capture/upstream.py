"""The one server that calls go to, and the variables that point an SDK at the recorder instead."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from ipaddress import ip_address

import httpx

from prefixscope.errors import InputError

CONNECT_SECONDS = 30

# The official SDK's variable first, then the one that LangChain prefers to it.
_OPENAI_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_ANTHROPIC_VARIABLES = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL")
_VERSION = re.compile(rb"/v\d\w*(/|$)")


class Upstream:
    def __init__(self, address: str, option: str = "--upstream") -> None:
        # The address may hold a password, so no message repeats it.
        refusal = InputError(f"{option} must be an http:// or https:// address, such as https://api.anthropic.com")
        try:
            self.url = httpx.URL(address.strip())
        except httpx.InvalidURL:
            raise refusal from None
        if self.url.scheme not in ("http", "https") or not self.url.host or not 0 <= (self.url.port or 0) <= 65535:
            raise refusal
        self._prefix = self.url.raw_path.partition(b"?")[0].rstrip(b"/")

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.url.host).is_loopback
        except ValueError:
            return self.url.host == "localhost"

    @property
    def is_openai(self) -> bool:
        return self.url.host.endswith(("api.openai.com", ".openai.azure.com"))

    @property
    def names_version(self) -> bool:
        """Whether the address already holds an API version, such as `/v1` or `/v1beta/openai`."""
        return _VERSION.search(self._prefix) is not None

    def locate(self, path: bytes, query: bytes) -> httpx.URL:
        """Where a request goes. Only the path and query come from the client; a `/v1` on both sides counts once."""
        prefix = self._prefix.removesuffix(b"/v1") if path.startswith(b"/v1/") else self._prefix
        query = b"&".join(filter(None, (self.url.query, query)))
        return self.url.copy_with(raw_path=prefix + path + (b"?" + query if query else b""), fragment=None)

    def sdk_variables(self, recorder: str, environment: Mapping[str, str]) -> dict[str, str]:
        """Base URLs for a recorder at that address. Anthropic's SDK adds `/v1` itself, and OpenAI's does not."""
        variables: dict[str, str] = {}
        # A program that uses both providers must not hand one the other's calls and key.
        only_anthropic = self.url.host == "api.anthropic.com" or b"anthropic" in self._prefix.split(b"/")
        if not only_anthropic or any(self.url.host in environment.get(name, "") for name in _OPENAI_VARIABLES):
            needs_version = self._prefix.endswith(b"/v1") or not self.names_version
            variables |= dict.fromkeys(_OPENAI_VARIABLES, f"{recorder}/v1" if needs_version else recorder)
        if not self.is_openai:
            variables |= dict.fromkeys(_ANTHROPIC_VARIABLES, recorder)
        return variables


@contextmanager
def checking_network_settings() -> Iterator[None]:
    """For making an httpx client, which reads the environment."""
    try:
        yield
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        raise InputError(f"cannot use the proxy or certificate settings in the environment: {error}") from None


def describe_failure(error: httpx.HTTPError) -> str:
    """Protocol errors quote the header at fault, which may be a credential."""
    return (str(error) if isinstance(error, httpx.NetworkError) else "") or type(error).__name__


def proxy_exemption(environment: Mapping[str, str]) -> dict[str, str]:
    """Variables that keep calls to the recorder away from the user's web proxy, if there is one."""
    settings = {name.lower(): value for name, value in sorted(environment.items()) if value}
    if not settings.keys() & {"http_proxy", "https_proxy", "all_proxy"} or settings.get("no_proxy") == "*":
        return {}
    return dict.fromkeys(("NO_PROXY", "no_proxy"), f"{settings.get('no_proxy', '')},127.0.0.1".lstrip(","))
