"""The embedded Postgres and Temporal: private, durable, and able to recover from a crash."""

import asyncio
import os
import signal
import socket
import sqlite3
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import asyncpg
import psutil
import pytest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes

from domain.errors import BadInputError, UnreachableError
from tests.support.site import eventually
from workers.local.folder import claim_folder, record_process
from workers.local.ports import LOOPBACK, is_listening, reserve_exactly, reserve_first_free
from workers.local.postgres import run_postgres
from workers.local.temporal import run_temporal

HOLDER = """
import sys, time
from pathlib import Path
from workers.local.{service} import run_{service}
with run_{service}(Path(sys.argv[1])) as running:
    print(getattr(running, "address", running), flush=True)
    time.sleep(120)
"""
SLEEPER = [sys.executable, "-c", "import time; time.sleep(120)"]


@contextmanager
def process(*command: str | Path) -> Iterator[psutil.Popen]:
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as started:
        try:
            yield started
        finally:
            with suppress(psutil.NoSuchProcess):
                started.kill()


@contextmanager
def held_by_another_process(service: str, folder: Path) -> Iterator[tuple[psutil.Popen, str]]:
    with process(sys.executable, "-c", HOLDER.format(service=service), folder) as holder:
        yield holder, holder.stdout.readline().strip()


def kill_with_descendants(parent: psutil.Popen) -> None:
    family = [parent, *parent.children(recursive=True)]
    # Frozen first, so that none of them gets to react to the death of another.
    for signal_number in (signal.SIGSTOP, signal.SIGKILL):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(signal_number)
    parent.wait()


def is_alive(candidate: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return candidate.status() != psutil.STATUS_ZOMBIE
    return False


def query(url: str, *statements: str) -> object:
    async def last_value() -> object:
        connection = await asyncpg.connect(url)
        try:
            return [await connection.fetchval(statement) for statement in statements][-1]
        finally:
            await connection.close()

    return asyncio.run(last_value())


def test_postgres_is_private_and_durable(tmp_path: Path) -> None:
    expected = {
        "server_encoding": "UTF8",
        "timezone": "UTC",
        "fsync": "on",
        "synchronous_commit": "on",
        "listen_addresses": "127.0.0.1",
        "unix_socket_directories": "",
    }
    with run_postgres(tmp_path) as url:
        assert {name: query(url, f"SHOW {name}") for name in expected} == expected
        assert query(url, "SELECT datcollate FROM pg_database WHERE datname = 'tallygate'") == "C"
        with pytest.raises(asyncpg.InvalidPasswordError):
            query(url.replace(urlsplit(url).password, "wrong"), "SELECT 1")
        with pytest.raises(BadInputError, match="already running"), run_postgres(tmp_path):
            pass
        assert query(url, "SELECT current_database()") == "tallygate"

    assert stat.S_IMODE((tmp_path / "password").stat().st_mode) == 0o600
    assert not is_listening(urlsplit(url).port)


def test_postgres_keeps_its_data_and_port_under_an_awkward_private_path(tmp_path: Path) -> None:
    private = tmp_path / "private"
    private.mkdir(mode=0o700)
    folder = private / ("it's a long name " * 10) / "100% data?"

    with run_postgres(folder) as first:
        query(first, "CREATE TABLE kept AS SELECT 7 AS value")
    with run_postgres(folder) as second:
        assert second == first
    with socket.create_server((LOOPBACK, urlsplit(first).port)), run_postgres(folder) as moved:
        assert moved != first
        assert query(moved, "SELECT value FROM kept") == 7

    assert stat.S_IMODE(private.stat().st_mode) == 0o700


def test_postgres_recovers_when_everything_was_killed_and_its_pid_reused(tmp_path: Path) -> None:
    with held_by_another_process("postgres", tmp_path) as (holder, url):
        query(url, "CREATE TABLE kept AS SELECT 7 AS value")
        kill_with_descendants(holder)

    with process(*SLEEPER) as bystander:
        pid_file = tmp_path / "cluster" / "postmaster.pid"
        _, rest = pid_file.read_text().split("\n", 1)
        pid_file.write_text(f"{bystander.pid}\n{rest}")
        with run_postgres(tmp_path) as recovered:
            assert query(recovered, "SELECT value FROM kept") == 7
        assert is_alive(bystander)


def test_postgres_says_why_it_cannot_start(tmp_path: Path) -> None:
    with run_postgres(tmp_path):
        pass

    (tmp_path / "cluster" / "postgresql.auto.conf").write_text("no_such_setting = 1\n")
    with pytest.raises(UnreachableError, match="no_such_setting"), run_postgres(tmp_path):
        pass

    (tmp_path / "cluster" / "PG_VERSION").write_text("99\n")
    with pytest.raises(UnreachableError, match="made by Postgres 99"), run_postgres(tmp_path):
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a parent-death signal")
@pytest.mark.parametrize("service", ["postgres", "temporal"])
def test_a_server_dies_with_its_parent(service: str, tmp_path: Path) -> None:
    with held_by_another_process(service, tmp_path) as (holder, _):
        descendants = holder.children(recursive=True)

    deadline = time.monotonic() + 20
    while any(map(is_alive, descendants)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert descendants
    assert not any(map(is_alive, descendants))


async def test_temporal_keeps_workflows_through_a_crash(tmp_path: Path) -> None:
    folder = tmp_path / "100% state?"
    attributes = TypedSearchAttributes(
        [
            SearchAttributePair(SearchAttributeKey.for_keyword(name), "value")
            for name in ("Connection", "DeliveryState", "FailureReason")
        ]
    )
    with held_by_another_process("temporal", folder) as (holder, address):
        client = await Client.connect(address)
        await client.start_workflow("Any", id="kept", task_queue="q", search_attributes=attributes)
        kill_with_descendants(holder)

    with run_temporal(folder, ui=False) as server:
        client = await Client.connect(server.address)
        workflow = await client.get_workflow_handle("kept").describe()

        async def found_without_an_index():
            return (await client.count_workflows("TaskQueue = 'q'")).count

        await eventually(found_without_an_index)

    with closing(sqlite3.connect(folder / "temporal.db")) as store:
        names = {name for (name,) in store.execute("SELECT name FROM sqlite_master")}
    assert names & {"by_task_queue", "by_status", "by_keyword_01"} == {"by_status", "by_keyword_01"}
    assert server.ui_url is None
    assert workflow.status == WorkflowExecutionStatus.RUNNING
    assert all(pair in list(workflow.typed_search_attributes) for pair in attributes)


def test_temporal_mends_a_first_start_cut_short_and_keeps_its_port(tmp_path: Path) -> None:
    (tmp_path / "temporal.db").touch()
    with run_temporal(tmp_path, ui=False) as first:
        pass
    with run_temporal(tmp_path, ui=False) as second:
        assert second == first


def test_two_temporals_started_together_outlive_their_threads(tmp_path: Path) -> None:
    with ExitStack() as running:
        with ThreadPoolExecutor() as threads:
            starts = [run_temporal(tmp_path / "a"), run_temporal(tmp_path / "b")]
            first, second = threads.map(running.enter_context, starts)

        assert first.address != second.address
        assert first.ui_url != second.ui_url
        for server in (first, second):
            with build_opener(ProxyHandler({})).open(server.ui_url) as page:
                assert page.headers.get_content_type() == "text/html"


def test_a_missing_temporal_program_is_explained(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin" / "python"))
    with pytest.raises(UnreachableError, match="`local` extra"), run_temporal(tmp_path):
        pass


def test_a_reserved_port_is_taken_before_anything_listens_on_it() -> None:
    with reserve_first_free([]) as port, reserve_first_free([port]) as other:
        assert other != port
        with pytest.raises(BadInputError, match=f"Port {port} is already"), reserve_exactly(port):
            pass


def test_claiming_a_folder_ends_its_own_leftovers_and_nothing_else(tmp_path: Path) -> None:
    folder, original = tmp_path / "data", tmp_path / "original"
    folder.mkdir()
    original.mkdir()
    with process(*SLEEPER) as leftover, process(*SLEEPER) as bystander:
        record_process(folder, "leftover", leftover.pid, signal.SIGKILL)
        record_process(original, "copied", bystander.pid, signal.SIGKILL)
        (original / "copied.process").rename(folder / "copied.process")
        # A record whose pid has since been given to the bystander.
        record_process(folder, "reused", os.getpid(), signal.SIGKILL)
        reused = folder / "reused.process"
        reused.write_text(reused.read_text().replace(f": {os.getpid()},", f": {bystander.pid},", 1))
        (folder / "torn.process").write_text('{"pid": 1')

        with claim_folder(folder):
            assert not is_alive(leftover)
            assert is_alive(bystander)
