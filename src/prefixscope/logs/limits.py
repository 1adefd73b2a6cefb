"""Sizes past which input is refused. All are far above real use; docs/formats.md states them."""

MEGABYTE = 1 << 20

MAX_RECORD_BYTES = 256 * MEGABYTE
"""One line, HAR entry, JSON document or cassette, and one decompressed body inside it."""

MAX_DECOMPRESSED_BYTES = 64 * 1024 * MEGABYTE

MAX_BROKEN_IN_A_ROW = 10_000
"""After so many records that cannot be read, the file is taken to be something else."""

TOO_LARGE = f"a record is larger than the limit of {MAX_RECORD_BYTES // MEGABYTE} MB"
TOO_DEEP = "JSON is nested deeper than the limit of about 1,000 levels"
