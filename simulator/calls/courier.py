"""Pushes new webhooks to each account's endpoint until it answers 2xx."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from msgspec import Struct, field

from simulator.calls.jobs import Sender
from simulator.calls.tasks import Tasks
from simulator.webhooks import Webhook

_POLL_SECONDS = 0.05
_ANSWER_SECONDS = 10
# The providers back off for days. The shape is theirs, at a pace that tests can wait for.
_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 1.0


class _Endpoint(Struct):
    url: str
    collected: int
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(16))


class Courier:
    def __init__(self) -> None:
        self.pushes = Tasks()
        self._endpoints: dict[Sender, _Endpoint] = {}
        self._session: aiohttp.ClientSession

    def route(self, account: Sender, url: str) -> None:
        self._endpoints.setdefault(account, _Endpoint(url, len(account.webhooks))).url = url

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=_ANSWER_SECONDS),
        ) as self._session:
            watch = Tasks()
            watch.start(self._watch())
            try:
                yield
            finally:
                await watch.cancel()
                await self.pushes.cancel()

    def collect(self, delay_seconds: float = 0) -> list[asyncio.Event]:
        """Start pushing whatever is new. Each event is set once its webhook has been tried."""
        attempts = []
        for account, endpoint in self._endpoints.items():
            for webhook in account.webhooks[endpoint.collected :]:
                attempts.append(tried := asyncio.Event())
                self.pushes.start(self._push(endpoint, webhook, delay_seconds, tried))
            endpoint.collected = len(account.webhooks)
        return attempts

    async def _watch(self) -> None:
        """Scripts act on an account directly, and tell nobody."""
        while True:
            self.collect()
            await asyncio.sleep(_POLL_SECONDS)

    async def _push(
        self, endpoint: _Endpoint, webhook: Webhook, delay_seconds: float, tried: asyncio.Event
    ) -> None:
        await asyncio.sleep(delay_seconds)
        pause = _FIRST_RETRY_SECONDS
        try:
            while not await self._post(endpoint, webhook) and webhook.acceptable:
                tried.set()
                await asyncio.sleep(pause)
                pause = min(pause * 2, _LONGEST_RETRY_SECONDS)
        finally:
            tried.set()

    async def _post(self, endpoint: _Endpoint, webhook: Webhook) -> bool:
        async with endpoint.slots:
            body, headers = webhook.signed()
            try:
                async with self._session.post(
                    endpoint.url, data=body, headers=headers, allow_redirects=False
                ) as response:
                    await response.read()
                    return 200 <= response.status < 300
            except (aiohttp.ClientError, TimeoutError):
                return False
