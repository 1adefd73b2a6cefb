"""The synthetic sample sessions that ship with the package."""

from pathlib import Path

from prefixscope.errors import InputError

SAMPLES: dict[str, str] = {
    "demo": "A support agent with a clock on line two of its system text",
    "shuffled-tools": "An on-call assistant whose tools come in another order with each request",
    "healthy": "A coding agent with a static prompt, for 20 turns",
    "incident": "The support agent before and after a release that adds the time of day",
    "chinese": "A support agent in Chinese, with a clock on line two",
}


def sample_path(name: str) -> Path:
    """The sample's log. The scenario that made it lies beside it, as `.toml`."""
    if name not in SAMPLES:
        raise InputError(f"no sample is named {name!r}; the samples are {', '.join(SAMPLES)}")
    package = Path(__file__).resolve().parent
    # A wheel holds the folder inside the package, a checkout at its top level.
    shipped = package / "sample_sessions"
    folder = shipped if shipped.is_dir() else package.parents[1] / "sample_sessions"
    return folder / f"{name}.jsonl"
