"""Turns a request to stop into an exception, so that every `with` block cleans up."""

import signal
import threading
from types import FrameType
from typing import Self


class StopRequested(SystemExit):
    """SIGTERM, SIGINT or SIGHUP arrived. Uncaught, it exits with 128 plus the signal's number."""


class StopSignals:
    """Raises StopRequested for the first signal, and lets no later one cut the cleaning short."""

    def __enter__(self) -> Self:
        self._armed = True
        numbers = [signal.SIGTERM, signal.SIGINT]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup it stays ignored.
            numbers.append(signal.SIGHUP)
        if threading.current_thread() is not threading.main_thread():  # It alone gets signals.
            numbers = []
        self._previous = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def disarm(self) -> None:
        self._armed = False

    def _handle(self, number: int, _: FrameType | None) -> None:
        if self._armed:
            self.disarm()
            raise StopRequested(128 + number)
