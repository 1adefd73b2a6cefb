"""The one error that bad input raises."""


class InputError(Exception):
    """A file, flag or setting cannot be used. The message is one line that names the place and the cause."""
