"""Webhooks waiting to be delivered, and their delivery."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import aiohttp
from msgspec import Struct

Json = dict[str, Any]


class Request(NamedTuple):
    body: bytes
    headers: dict[str, str]


class Webhook(Struct, gc=False):
    """Rendered and signed only when sent, so signatures are fresh and a backlog stays small."""

    type: str
    at: int
    provider_ref: str | None

    def signed(self, now: int | None = None) -> Request:
        return self.render(int(time.time()) if now is None else now)

    def render(self, now: int) -> Request:
        raise NotImplementedError

    @property
    def acceptable(self) -> bool:
        """Whether a correct receiver answers 2xx."""
        return True


async def send(url: str, webhooks: Iterable[Webhook | Request], concurrency: int = 16) -> list[int]:
    """Post each once. Statuses come back in the order given, with 0 where there was no answer."""
    waiting = enumerate(webhooks)
    statuses: list[int] = []

    async def post_until_done(session: aiohttp.ClientSession) -> None:
        for index, webhook in waiting:
            statuses.append(0)
            body, headers = webhook.signed() if isinstance(webhook, Webhook) else webhook
            try:
                async with session.post(
                    url, data=body, headers=headers, allow_redirects=False
                ) as response:
                    await response.read()
                    statuses[index] = response.status
            except (aiohttp.ClientConnectionError, TimeoutError):
                continue

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=concurrency)) as session:
        await asyncio.gather(*(post_until_done(session) for _ in range(concurrency)))
    return statuses
