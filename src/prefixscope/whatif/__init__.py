"""Edits as pure functions, plans of edits, and the search for the best plan."""
