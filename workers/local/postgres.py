"""Runs a private Postgres server on loopback."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from domain.errors import UnreachableError
from workers.local.child import Child
from workers.local.cluster import DATABASE, ROLE, open_cluster, read_password
from workers.local.folder import claim_folder
from workers.local.ports import LOOPBACK, reserve_port

_SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "timezone": "UTC",
    # A webhook is acknowledged on the strength of a commit.
    "fsync": "on",
    "synchronous_commit": "on",
    "max_connections": "200",
    "shared_buffers": "512MB",
    "max_wal_size": "4GB",
    "wal_buffers": "32MB",
    "jit": "off",
    "random_page_cost": "1.1",
}
_RECOVERY_SECONDS = 600  # After a crash there may be gigabytes of log to replay.
_OLD_BACKENDS_SECONDS = 30


@dataclass(frozen=True)
class PostgresLaunch:
    url: str
    child: Child
    pid_file: Path

    def wait_ready(self) -> None:
        deadline = time.monotonic() + _OLD_BACKENDS_SECONDS
        while True:
            try:
                return self.child.wait_until(self._accepts_connections, _RECOVERY_SECONDS)
            except UnreachableError:
                # A killed server's backends finish their statements before they notice.
                old_backends = "pre-existing shared memory block" in self.child.read_output()
                if not old_backends or time.monotonic() > deadline:
                    raise
            time.sleep(0.2)
            self.child.start()

    def _accepts_connections(self) -> bool:
        with suppress(FileNotFoundError):
            lines = self.pid_file.read_text().splitlines()
            return lines[:1] == [str(self.child.pid)] and lines[-1].strip() == "ready"
        return False


@contextmanager
def run_postgres(folder: Path) -> Iterator[str]:
    """Run the server whose data is in `folder`, and yield the URL of its database."""
    with launch_postgres(folder) as postgres:
        postgres.wait_ready()
        yield postgres.url


@contextmanager
def launch_postgres(folder: Path, logs: Path | None = None) -> Iterator[PostgresLaunch]:
    """Start the server without waiting until it is ready."""
    with (
        claim_folder(folder) as claimed,
        reserve_port(claimed / "port") as port,
        open_cluster(claimed, logs or claimed) as cluster,
    ):
        url = f"postgresql://{ROLE}:{read_password(claimed)}@{LOOPBACK}:{port}/{DATABASE}"
        pid_file = cluster.path / "postmaster.pid"
        settings = [f"--{name}={value}" for name, value in _SETTINGS.items()]
        child = cluster.prepare("postgres", f"--port={port}", *settings)
        child.before_start = partial(_remove_if_stale, pid_file)
        with child:
            yield PostgresLaunch(url, child, pid_file)


def _remove_if_stale(pid_file: Path) -> None:
    """Postgres takes a zombie, or any process that was given the old id, for a live server.

    Its check of shared memory still keeps two servers off one cluster.
    """
    with suppress(FileNotFoundError, ValueError, psutil.Error):
        pid = int(pid_file.read_text().partition("\n")[0])
        if Path(psutil.Process(pid).cwd()) == pid_file.parent:
            return
    pid_file.unlink(missing_ok=True)
