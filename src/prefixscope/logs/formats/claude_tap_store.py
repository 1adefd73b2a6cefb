"""claude-tap's live store, a SQLite database of compact records."""

from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path

from msgspec import Raw

from prefixscope.errors import InputError
from prefixscope.logs.exchange import Exchange
from prefixscope.logs.format import Item, attempt
from prefixscope.logs.formats.claude_tap import read_compact

NAME = "claude-tap database"
_RECORDS = "SELECT rowid, session_id, CAST(payload_json AS BLOB) FROM records ORDER BY rowid"
_BLOB = "SELECT CAST(payload_json AS BLOB) FROM record_blobs WHERE session_id = ? AND hash = ?"
_BLOBS_KEPT = 4096


def looks_like_database(head: bytes) -> bool:
    return head.startswith(b"SQLite format 3\0")


def read_database(path: Path | None, name: str) -> Iterator[Item]:
    import sqlite3

    if path is None:
        raise InputError(f"{name}: a SQLite database cannot be piped; give its path")
    # Without a journal beside it the file is complete, and `immutable` stops SQLite from creating one.
    live = any(path.with_name(path.name + suffix).exists() for suffix in ("-wal", "-journal"))
    try:
        uri = f"{path.resolve().as_uri()}?{'mode=ro' if live else 'immutable=1'}"
        with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:

            @lru_cache(_BLOBS_KEPT)
            def blob(session: str, digest: str) -> Raw:
                for (payload,) in database.execute(_BLOB, (session, digest)):
                    payload.decode()  # Only to refuse what is not UTF-8.
                    return Raw(payload)
                raise KeyError(digest)

            for row, session, text in database.execute(_RECORDS):
                for item in attempt(partial(read_compact, partial(blob, session)), text, f"{name}:{row}"):
                    if isinstance(item, Exchange) and isinstance(session, str):
                        item.session = item.session or session
                    yield item
    except (sqlite3.Error, UnicodeDecodeError):
        raise InputError(f"{name}: a SQLite database that is not claude-tap's, or is damaged or compressed") from None
