"""Which request to compare with, where and why the prefix broke, and what that cost."""
