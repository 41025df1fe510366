"""Set a database up: its schema, the role that the services use, and the embedded stack's key."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import timedelta
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from db import cells
from db.access.keyring import data_keys
from db.archive import retiring
from db.postgres import roles
from db.postgres.migrate import due, is_empty, migrate
from db.postgres.pool import explaining_failures, rolled_back, session
from db.restore import witness
from domain.access.master_key import MasterKey
from domain.errors import BadInputError
from providers.disk import write_whole
from services.database import Database, transactional
from settings.loading import read_keys

SERVICE_ROLE = "tallygate_service"  # of the embedded stack

held_after_restore = transactional(witness.held_because)


async def migrate_and_admit(database: Database, service_role: str) -> list[int]:
    """Returns the migrations that it applied. If the role is refused, it applies none."""
    async with database.pool.acquire() as db:
        await roles.require(db, service_role)
        is_new = await is_empty(db)
        if not is_new and await due(db):  # each will commit alone, so try the role first
            async with rolled_back(db):
                await roles.admit(db, service_role)
        async with db.transaction() if is_new else nullcontext():
            applied = await migrate(db)
            await roles.admit(db, service_role)
    return applied


def service_url(owner_url: str) -> str:
    owner = urlsplit(owner_url)
    netloc = f"{SERVICE_ROLE}:{_password(owner_url)}@{owner.hostname}:{owner.port}"
    return owner._replace(netloc=netloc).geturl()


async def prepare_cell(
    owner_url: str, name: str, keep_payments_for: timedelta | None = None
) -> str:
    """Make and migrate a cell's database in the embedded Postgres. Returns its service's URL."""
    url = urlsplit(owner_url)._replace(path=f"/cell_{name}")
    with explaining_failures():
        async with session(owner_url) as db:
            await cells.make_database(db, url.path[1:])
    await prepare_schema(url.geturl(), keep_payments_for)
    return service_url(url.geturl())


async def prepare_schema(owner_url: str, keep_payments_for: timedelta | None = None) -> None:
    """Migrate the embedded Postgres as its owner, and make the role that all else uses."""
    with explaining_failures():
        async with session(owner_url) as db:
            await migrate(db)
            if not await roles.exists(db, SERVICE_ROLE):
                await roles.create(db, SERVICE_ROLE, _password(owner_url))
            await roles.admit(db, SERVICE_ROLE)
            await retiring.allow(db, keep_payments_for)


def _password(owner_url: str) -> str:
    """A hash of the owner's random password, so it needs no storing and reveals nothing."""
    return sha256(f"{SERVICE_ROLE} {urlsplit(owner_url).password}".encode()).hexdigest()


async def find_or_make_keys(url: str, file: Path, given: Sequence[MasterKey]) -> list[MasterKey]:
    """A key is made only for a database that has never had one: a lost key must be noticed."""
    if keys := [*given, *read_keys(file)]:
        return keys
    with explaining_failures():
        async with session(url) as db:
            used = await db.fetchval("SELECT to_regclass('data_keys')") and await data_keys(db)
    if used:
        raise BadInputError(
            f"the data here is encrypted, and its key is missing: restore {file}, or set "
            f"encryption_keys. The key has the fingerprint {used[-1]['master']}"
        )
    key = MasterKey.generate()
    write_whole(file, f"{key.text}\n".encode())
    return [key]
