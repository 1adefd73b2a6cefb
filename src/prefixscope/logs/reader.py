"""Files, folders and pipes in; exchanges out."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from xopen import xopen

from prefixscope.errors import InputError
from prefixscope.logs.exchange import Exchange, Skipped
from prefixscope.logs.limits import MEGABYTE
from prefixscope.logs.records import RecordLog
from prefixscope.logs.sources import find_sources


def read_exchanges(
    paths: Sequence[str | Path], progress: Callable[[int, int], None] | None = None
) -> Iterator[Exchange | Skipped]:
    sources = find_sources(paths)
    total, done, found = sum(source.size for source in sources), 0, False
    for source in sources:
        log = RecordLog(source.name, source.path)
        with source.open() as raw, xopen(raw, "rb", threads=0) as stream:
            while chunk := stream.read(max(MEGABYTE, log.waiting)):
                for item in log.feed(chunk):
                    found = found or isinstance(item, Exchange)
                    yield item
                if progress:
                    progress(done + raw.tell(), total)
        for item in log.finish():
            found = found or isinstance(item, Exchange)
            yield item
        done += source.size
    if not found:
        raise InputError(f"{paths[0]}: no model calls found")
