import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

_MODELS = os.environ.get("HF_HOME") or str(Path.home() / ".cache" / "huggingface")

settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path, tmp_path_factory):
    """Keep the developer's colours, settings and cached prices out of every test."""
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("HF_HOME", _MODELS)


@pytest.fixture(scope="session")
def shared_data():
    """Public sample logs, which are kept beside the checkout. Tests that need them skip without them."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample logs are not beside the checkout")
    return folder
