import pytest

from prefixscope.capture.upstream import Upstream, proxy_exemption
from prefixscope.errors import InputError


def destinations(address, environment=None):
    """Where each SDK's call would end up."""
    upstream = Upstream(address)
    variables = upstream.sdk_variables("", environment or {})
    return [
        str(upstream.locate((variables[name] + path).encode(), b"")) if name in variables else None
        for name, path in (("OPENAI_BASE_URL", "/responses"), ("ANTHROPIC_BASE_URL", "/v1/messages"))
    ]


@pytest.mark.parametrize("root", ["http://llm.test:8080", "https://llm.test/api"])
@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/"])
def test_v1_is_sent_once_however_the_upstream_is_written(root, suffix):
    assert destinations(root + suffix) == [f"{root}/v1/responses", f"{root}/v1/messages"]


@pytest.mark.parametrize("base", ["https://llm.test/api/paas/v4", "https://llm.test/v1beta/openai"])
def test_a_base_with_its_own_version_gets_no_v1(base):
    assert destinations(base)[0] == f"{base}/responses"


def test_one_provider_is_not_sent_the_others_calls():
    assert destinations("https://api.openai.com") == ["https://api.openai.com/v1/responses", None]
    assert destinations("https://api.anthropic.com") == [None, "https://api.anthropic.com/v1/messages"]
    assert destinations("https://llm.test/anthropic") == [None, "https://llm.test/anthropic/v1/messages"]
    assert all(destinations("https://api.anthropic.com", {"OPENAI_BASE_URL": "https://api.anthropic.com/v1/"}))


@pytest.mark.parametrize("address", ["", "llm.test", "ftp://me:pw@llm.test", "http://", "http://a:b", "http://a:70000"])
def test_other_addresses_are_refused(address):
    with pytest.raises(InputError, match="--upstream must be"):
        Upstream(address)


def test_calls_to_the_recorder_are_kept_from_a_web_proxy():
    assert proxy_exemption({}) == proxy_exemption({"HTTP_PROXY": "p", "NO_PROXY": "*"}) == {}
    assert proxy_exemption({"HTTP_PROXY": "p", "NO_PROXY": "a"}) == {
        "NO_PROXY": "a,127.0.0.1",
        "no_proxy": "a,127.0.0.1",
    }
