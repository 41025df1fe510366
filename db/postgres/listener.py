"""Wake whoever waits for a NOTIFY. It is only for speed: every waiter also looks by itself."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from db.postgres.pool import session


class Listener:
    def __init__(self, url: str, channel: str) -> None:
        self._url = url
        self._channel = channel
        self._waiters: dict[str | None, set[asyncio.Event]] = {}

    @contextmanager
    def watching(self, payload: str | None = None) -> Iterator[asyncio.Event]:
        """An event that each notification with this payload sets, or with any if it is None."""
        event = asyncio.Event()
        events = self._waiters.setdefault(payload, set())
        events.add(event)
        try:
            yield event
        finally:
            events.remove(event)
            if not events:
                del self._waiters[payload]

    def _notify_waiters(self, db: object, pid: int, channel: str, payload: object) -> None:
        for event in (*self._waiters.get(str(payload), ()), *self._waiters.get(None, ())):
            event.set()

    async def listen(self, url: str | None = None) -> None:
        """Listen until cancelled, reconnecting whenever the connection is lost.

        Each call with another `url` wakes the same waiters from that database too.
        """
        while True:
            with suppress(Exception):  # the waiters report an outage
                await self._until_closed(url or self._url)
            await asyncio.sleep(0.5)

    async def _until_closed(self, url: str) -> None:
        async with session(url) as db:
            closed = asyncio.Event()
            db.add_termination_listener(lambda _: closed.set())
            await db.add_listener(self._channel, self._notify_waiters)
            await closed.wait()
