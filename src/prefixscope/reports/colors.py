"""The colours of the screen and of exported pictures."""

from functools import lru_cache

from msgspec import Struct


class Colors(Struct, frozen=True):
    dark: bool
    background: str
    surface: str
    panel: str
    border: str
    text: str
    muted: str
    accent: str
    divergence: str
    """Behind the first divergent token."""
    states: tuple[str, str, str, str]
    """For read, missed, wasted tail and new."""


DARK = Colors(
    dark=True,
    background="#11141b",
    surface="#181c26",
    panel="#222838",
    border="#3a4258",
    text="#dde1ec",
    muted="#8a93ab",
    accent="#b49cff",
    divergence="#ffe14d",
    states=("#4fd1a1", "#f2b04c", "#f4667e", "#62a8f5"),
)
LIGHT = Colors(
    dark=False,
    background="#fbfbfd",
    surface="#f1f2f7",
    panel="#e4e6ef",
    border="#b9bed0",
    text="#20242f",
    muted="#626a80",
    accent="#6a45d8",
    divergence="#ffd60a",
    states=("#0f8a5f", "#b26a00", "#d02a4b", "#1f6fd0"),
)


@lru_cache(1_024)
def blend(under: str, over: str, strength: float) -> str:
    pairs = zip(bytes.fromhex(under[1:]), bytes.fromhex(over[1:]), strict=True)
    return "#" + bytes(round(low + (high - low) * strength) for low, high in pairs).hex()
