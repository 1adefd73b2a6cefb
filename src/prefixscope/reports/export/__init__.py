"""Pictures and postmortems, written to files."""

from collections.abc import Sequence
from pathlib import Path

from rich.segment import Segment

from prefixscope.errors import InputError
from prefixscope.output import write_output
from prefixscope.prompts.inert import mask_private
from prefixscope.reports.colors import DARK, LIGHT
from prefixscope.reports.export.png import png
from prefixscope.reports.export.screen import draw_screen
from prefixscope.reports.export.svg import Canvas

__all__ = ["mask_private", "save_screen"]

PICTURES = (".svg", ".png")


def save_screen(
    lines: list[list[Segment]], path: Path, *, dark: bool, inputs: Sequence[str], replace: bool = False
) -> None:
    """Each line is masked, but a secret that wraps is found only if `mask_private` saw the whole text."""
    if path.suffix.lower() not in PICTURES:
        raise InputError(f"{path}: the name must end in .svg or .png")
    write_output(path, [_picture(draw_screen(lines, DARK if dark else LIGHT), path)], inputs, replace)


def _picture(canvas: Canvas, path: Path) -> bytes:
    return png(canvas) if path.suffix.lower() == ".png" else canvas.markup().encode()
