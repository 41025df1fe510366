"""Read the next part of a file in a thread while Postgres stores the last, so both cores work."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


async def read_ahead(parts: Iterator[T]) -> AsyncGenerator[T, None]:
    """Always in the same thread: lxml corrupts its memory if a parser moves to another."""
    thread = ThreadPoolExecutor(1)

    def read_next() -> "asyncio.Future[T | None]":
        return asyncio.wrap_future(thread.submit(next, parts, None))

    reading = read_next()
    try:
        while (part := await asyncio.shield(reading)) is not None:
            reading = read_next()
            yield part
    finally:
        thread.shutdown(wait=False)
        # The file may be read again, so its thread must have ended.
        await asyncio.gather(reading, return_exceptions=True)
