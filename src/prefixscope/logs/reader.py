"""Files, folders and pipes in; exchanges out."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import monotonic

from prefixscope.errors import InputError
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.files import LogFile
from prefixscope.logs.format import Item
from prefixscope.logs.records import count_once
from prefixscope.logs.sources import find_sources

_SECONDS_BETWEEN_REPORTS = 0.1


def read_exchanges(
    paths: Sequence[str | Path], progress: Callable[[int, int], None] | None = None
) -> Iterator[Exchange | Skipped]:
    """Every model call in these files, folders, patterns and `-`, in file order, with what was left out.

    `progress(done_bytes, total_bytes)` is called every few megabytes, and may raise to stop the reading.
    Raises InputError if a named file is not a log, or if no call is found at all.
    """
    return count_once(_read_sources(paths, progress or (lambda done, total: None)), set())


def _read_sources(paths: Sequence[str | Path], progress: Callable[[int, int], None]) -> Iterator[Item]:
    sources = find_sources(paths)
    total, done, found = sum(source.size for source in sources), 0, False
    last_report = monotonic()
    empty_handed: list[tuple[bool, Skipped]] = []

    def report(position: int) -> None:
        nonlocal last_report
        last_report = monotonic()
        progress(min(done + position, total), total)

    for source in sources:
        log = LogFile(source, report)
        try:
            for item in log.read():
                found = True
                yield item
                # A few bytes can stand for many calls, as in an index or a database.
                if monotonic() - last_report > _SECONDS_BETWEEN_REPORTS:
                    report(log.position)
        except InputError as error:
            # A shell pattern names every file, and some sessions end before their first call.
            if source.named and not (log.has_no_calls and len(sources) > 1):
                raise
            skipped = Skipped(source.name, str(error).removeprefix(source.name).lstrip(": "))
            empty_handed.append((log.format_name is None, skipped))
            yield skipped
        done += source.size
        report(0)
    if not found:
        raise InputError(_nothing_found(paths, empty_handed))


def _nothing_found(paths: Sequence[str | Path], files: list[tuple[bool, Skipped]]) -> str:
    if not files:
        return "no log was given" if not paths else f"{paths[0]}: no files to read"
    _, likeliest = min(files, key=lambda file: file[0])
    if len(files) == 1:
        return f"{likeliest.origin}: {likeliest.reason}"
    return f"{paths[0]}: no model calls in any of {len(files):,} files (such as {likeliest.origin}: {likeliest.reason})"
