"""Lets a thread worker stop when it is superseded or the app exits."""

from textual.worker import get_current_worker


class Abandoned(Exception):
    pass


def keep_going() -> None:
    if get_current_worker().is_cancelled:
        raise Abandoned
