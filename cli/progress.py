"""A progress bar on standard error, for work that may take long."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str, int, float | None], None]


@contextmanager
def progress_bar() -> Iterator[Report]:
    """Yields a function of what is being done, how many more are done, and the share if known."""
    if not sys.stderr.isatty():
        yield lambda doing, more, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[count]:,}"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task, count = bar.add_task("Starting", total=None, count=0), 0

        def report(doing: str, more: int, share: float | None) -> None:
            nonlocal count
            count += more
            total = None if share is None else 1
            bar.update(task, description=doing, count=count, total=total, completed=share)

        yield report


@contextmanager
def busy(doing: str) -> Iterator[None]:
    """For work that cannot say how far it has come."""
    with progress_bar() as report:
        report(doing, 0, None)
        yield


@contextmanager
def reading() -> Iterator[None]:
    """For reading a file with no `await`, which is where asyncio would act on Ctrl-C."""
    handler = signal.getsignal(signal.SIGINT)
    is_deferred = callable(handler) and threading.current_thread() is threading.main_thread()
    if is_deferred:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with busy("Reading"):
            yield
    finally:
        if is_deferred:
            signal.signal(signal.SIGINT, handler)
