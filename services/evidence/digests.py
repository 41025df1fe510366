"""The audit trail has each imported file's SHA-256, which tells a file that was seen before."""

import asyncio
import hashlib
from pathlib import Path
from typing import Any

from db.access import audit
from services.database import Database


async def file_digest(path: Path) -> str:
    def read() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return await asyncio.to_thread(read)


async def last_import(database: Database, path: Path) -> dict[str, Any] | None:
    found = await audit.last_import(database.pool, await file_digest(path))
    return dict(found) if found else None
