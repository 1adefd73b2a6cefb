"""Pictures and postmortems, written to files."""

from collections.abc import Sequence
from pathlib import Path

from rich.segment import Segment

from prefixscope.analysis import Analysis
from prefixscope.errors import InputError
from prefixscope.output import check_output, write_output
from prefixscope.prompts.inert import mask_private
from prefixscope.reports.colors import DARK, LIGHT
from prefixscope.reports.export.card import draw_card
from prefixscope.reports.export.document import Picture, html, markdown
from prefixscope.reports.export.png import png
from prefixscope.reports.export.postmortem import PICTURE_NAMES, postmortem
from prefixscope.reports.export.screen import draw_screen
from prefixscope.reports.export.story import Story
from prefixscope.reports.export.svg import Canvas
from prefixscope.whatif.plan import Plan

__all__ = ["check_export", "export", "mask_private", "save_screen"]

_PICTURES = (".svg", ".png")


def export(
    analysis: Analysis,
    path: Path,
    *,
    plan: Plan | None = None,
    index: int | None = None,
    dark: bool = True,
    redact: bool = False,
    daily_requests: int | None = None,
    replace: bool = False,
) -> list[Path]:
    """Write the card (.svg, .png) or the postmortem (.html, .md), and return the files, `path` first.

    `index` is the request to show, by default one of the costliest finding. Without edits, the best plan is used.
    """
    inputs = [*analysis.paths, *analysis.options[1::2]]
    check_export(path, inputs, replace)
    story = Story(analysis, plan, index, redact, daily_requests)
    colors = DARK if dark else LIGHT
    if path.suffix.lower() in _PICTURES:
        files = {path: _picture(draw_card(story, colors), path)}
    elif path.suffix.lower() == ".html":
        files = {path: html(postmortem(story), colors).encode()}
    else:
        parts = postmortem(story)
        files = {path: markdown(parts, lambda picture: _beside(path, picture.name).name).encode()}
        pictures = (part for part in parts if isinstance(part, Picture))
        files |= {_beside(path, picture.name): picture.draw(colors).markup().encode() for picture in pictures}
    for file, content in reversed(files.items()):  # the page comes last, so that it never lacks a picture
        write_output(file, [content], inputs, replace)
    return list(files)


def check_export(path: Path, inputs: Sequence[str], replace: bool) -> None:
    """Raises InputError unless every file of the export may be written."""
    suffix = path.suffix.lower()
    if suffix not in (*_PICTURES, ".html", ".md"):
        raise InputError(f"{path}: the name must end in .svg or .png for the card, or .html or .md for the postmortem")
    for file in (path, *(_beside(path, name) for name in PICTURE_NAMES if suffix == ".md")):
        check_output(file, inputs, replace)


def save_screen(
    lines: list[list[Segment]], path: Path, *, dark: bool, inputs: Sequence[str], replace: bool = False
) -> None:
    """Each line is masked, but a secret that wraps is found only if `mask_private` saw the whole text."""
    if path.suffix.lower() not in _PICTURES:
        raise InputError(f"{path}: the name must end in .svg or .png")
    write_output(path, [_picture(draw_screen(lines, DARK if dark else LIGHT), path)], inputs, replace)


def _beside(page: Path, name: str) -> Path:
    return page.with_name(f"{page.stem}-{name}.svg")


def _picture(canvas: Canvas, path: Path) -> bytes:
    return png(canvas) if path.suffix.lower() == ".png" else canvas.markup().encode()
