"""What the main thread does during a recording: run the user's command, or wait to be stopped."""

import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from prefixscope.errors import InputError

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def resolve(command: Sequence[str]) -> list[str]:
    """The command with its program's full path, which Windows needs for the likes of `npm.cmd`."""
    program = shutil.which(command[0])
    if program is None:
        raise InputError(f"{command[0]}: command not found, or not executable")
    return [program, *command[1:]]


class Foreground:
    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._stopped_by = 0

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Turn Ctrl+C and its kin into an orderly stop. One that is ignored, as under nohup, stays ignored."""
        caught = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        previous = {number: signal.signal(number, self._stop) for number in caught}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def wait(self) -> None:
        while not self._stopped_by:
            time.sleep(0.1)

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Run the command to its end, and give its exit status as a shell would."""
        if self._stopped_by:
            return 128 + self._stopped_by
        try:
            self._child = subprocess.Popen(command, env=environment)
        except OSError as error:
            raise InputError(f"{command[0]}: cannot be run: {error.strerror}") from None
        status = self._child.wait()
        return status if status >= 0 else 128 - status

    def _stop(self, number: int, _frame: object) -> None:
        self._stopped_by = number
        # The terminal has sent Ctrl+C to the command as well, and an interactive one may choose to carry on.
        if self._child and number != signal.SIGINT:
            self._child.send_signal(number)
