"""The configured store, as Parquet files that are read back before anyone relies on them."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from msgspec import json

from db.archive import contents
from domain.archive import ANCHORS, BODIES, MONTHS, PAYMENTS, name_by_content
from domain.errors import BadInputError, DamagedError
from providers.archive.folder import Folder
from providers.archive.store import Store
from services.database import streaming
from settings.model import Archive

list_files = streaming(contents.listing)


class WrittenFile(NamedTuple):
    name: str
    rows: int
    size: int


class ArchiveFiles:
    """For one task at a time, since every file passes through the same scratch files."""

    def __init__(self, store: Store, scratch: Path) -> None:
        self._store = store
        self._draft, self._copy = scratch / "draft", scratch / "copy"

    async def names(self, folder: str) -> list[str]:
        return await asyncio.to_thread(self._store.names, folder)

    async def locks(self) -> bool:
        return await asyncio.to_thread(self._store.locks)

    async def write(
        self, name: str, about: object, pages: AsyncIterator[Sequence[Any]]
    ) -> WrittenFile:
        """The file's digest is added to `name`, unless the file is an anchor."""
        from providers.archive import parquet  # pyarrow is large, and seldom needed

        rows = 0
        with closing(parquet.Writer(self._draft, name, json.encode(about))) as writer:
            async for page in pages:
                writer.add(page)
                rows += len(page)
        digest = await asyncio.to_thread(_digest, self._draft)
        name = name if name.startswith(ANCHORS) else name_by_content(name, digest)
        await asyncio.to_thread(self._store.add, name, self._draft)
        if await self._fetch(name) != digest:
            advice = "" if name.startswith(ANCHORS) else ": take it out of the store, and run again"
            raise DamagedError(f"{name} does not read back as it was written{advice}")
        return WrittenFile(name, rows, self._draft.stat().st_size)

    async def read(
        self, name: str, columns: Sequence[str], journals: range | None = None
    ) -> tuple[bytes, list[tuple[Any, ...]]]:
        from providers.archive import parquet

        await self._fetch_intact(name)
        return await asyncio.to_thread(parquet.read, self._copy, name, columns, journals)

    async def digest(self, name: str) -> str:
        return (await self._fetch(name)).hex()

    async def missing(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that the store does not list. No file is read."""
        stored = [await self.names(folder) for folder in (MONTHS, BODIES, PAYMENTS)]
        return sorted(set(names).difference(*stored))

    async def damaged(self, names: Iterable[str]) -> dict[str, str]:
        """Read every named file, and return the fault of each one that is missing or changed."""
        faults = {}
        for name in sorted(names):
            try:
                await self._fetch_intact(name)
            except DamagedError as error:
                faults[name] = str(error)
        return faults

    async def _fetch_intact(self, name: str) -> None:
        digest = await self._fetch(name)
        if not name.startswith(ANCHORS) and digest.hex() not in name:
            raise DamagedError(f"{name} has been changed")

    async def _fetch(self, name: str) -> bytes:
        if not await asyncio.to_thread(self._store.fetch, name, self._copy):
            raise DamagedError(f"{name} is missing from the archive")
        return await asyncio.to_thread(_digest, self._copy)


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _store_of(settings: Archive) -> Store:
    if settings.store is None:
        raise BadInputError("no archive is configured: set archive.store")
    if not settings.store.startswith("s3://"):
        return Folder(Path(settings.store))
    from providers.archive.s3 import Bucket  # boto3 is large

    secret = settings.secret_access_key
    return Bucket(
        settings.store,
        str(settings.endpoint_url) if settings.endpoint_url else None,
        settings.region,
        settings.access_key_id,
        secret.get_secret_value() if secret else None,
    )


@asynccontextmanager
async def open_archive(settings: Archive) -> AsyncIterator[ArchiveFiles]:
    store = await asyncio.to_thread(_store_of, settings)
    with TemporaryDirectory(prefix="tallygate-archive-") as scratch:
        yield ArchiveFiles(store, Path(scratch))
