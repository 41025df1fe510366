"""Real Postgres and Temporal, started once. Each test has a database and a namespace of its own."""

import asyncio
import os
import shutil
import uuid
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from argon2 import PasswordHasher, profiles

from cli.running import set_up_logging
from domain.access import passwords
from services.operations.setup import prepare_schema
from tests.support.site import Site
from tests.support.stopped_clock import stopped
from workers.local.postgres import run_postgres
from workers.local.temporal import run_temporal

SHARED_MEMORY = Path("/dev/shm")

set_up_logging()


@pytest.fixture(scope="session")
def servers_folder():
    """In memory where there is room: each test's database is hundreds of new files."""
    has_room = SHARED_MEMORY.is_dir() and shutil.disk_usage(SHARED_MEMORY).free > 6 * 2**30
    with TemporaryDirectory(prefix="tallygate-", dir=SHARED_MEMORY if has_room else None) as folder:
        yield Path(folder)


@pytest.fixture(scope="session")
def postgres(servers_folder):
    """The owner's address of a migrated database, from which each test's own is copied."""
    with run_postgres(servers_folder / "postgres") as url:
        asyncio.run(prepare_schema(url))
        yield url


@pytest.fixture(scope="session")
def temporal(servers_folder):
    # Each test adds a namespace and its search attributes, and would wait for them.
    with run_temporal(servers_folder / "temporal", ui=False, lazy_listing=False) as server:
        yield server.address


@pytest.fixture
def clock():
    return stopped


@pytest.fixture
async def open_site(postgres, temporal, tmp_path, clock, monkeypatch):
    """`await open_site(settings, worker=True)` gives a fresh, running installation."""
    # Hashing a password is slow by design.
    monkeypatch.setattr(passwords, "_ARGON2", PasswordHasher.from_parameters(profiles.CHEAPEST))
    async with AsyncExitStack() as stack:

        async def open_(settings="", *, worker=False, clock=clock):
            name = f"test_{uuid.uuid4().hex[:12]}"
            folder = tmp_path / name
            folder.mkdir()
            site = await stack.enter_async_context(
                Site(name, folder, postgres, temporal, settings, clock=clock)
            )
            if worker:
                await site.start_worker()
            return site

        yield open_


@pytest.fixture(scope="session", autouse=True)
def _no_witness_in_the_home_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def _no_settings_from_the_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TALLYGATE_")]:
        monkeypatch.delenv(name)
