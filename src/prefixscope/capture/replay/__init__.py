"""Send a log to a real server, and set what it measures beside what was predicted."""
