"""How large a scenario may be."""

MAX_FILE_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_ENTRIES = 500
"""In each of the top-level tables."""
MAX_CHANGES = 100
MAX_REQUESTS = 5_000
MAX_DURATION_DAYS = 30

# A short file can ask for a huge log, so these are counted while it plays, over all requests.
FILLED_TEXT = "characters from templates"
SENT_BYTES = "bytes of requests"
VALUES = "template values"
HISTORY_TURNS = "turns of history"
MAX_TOTALS = {FILLED_TEXT: 200_000_000, SENT_BYTES: 200_000_000, VALUES: 2_000_000, HISTORY_TURNS: 200_000}
