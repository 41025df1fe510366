"""Runs Temporal's development server on loopback, with its state in a SQLite file."""

import sqlite3
import struct
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from providers.disk import write_whole
from workers.local.child import Child
from workers.local.folder import claim_folder
from workers.local.ports import LOOPBACK, is_listening, reserve_port
from workers.local.programs import find_temporal

log = structlog.get_logger()
_USUAL_RETENTION, _SHORT_RETENTION = "24h", "5m"
# SQLite's header: the page size, then the number of pages, and of those that are free.
_HEADER = struct.Struct(">16xH10xI4xI")
_USUAL_PORT = 7233
_USUAL_UI_PORT = 8233
_STORE = "temporal.db"
_STORE_COMPLETE = "store-complete"
_OPTIONS = (
    f"--ip={LOOPBACK}",
    # Relative, because the name goes into a URI unescaped and a folder may hold "?" or "#".
    f"--db-filename={_STORE}",
    # Twice the speed of the defaults. A power cut may lose the last moments, which the
    # dispatcher makes good from Postgres.
    "--sqlite-pragma=journal_mode=wal",
    "--sqlite-pragma=synchronous=normal",
    "--sqlite-pragma=wal_autocheckpoint=10000",
    "--sqlite-pragma=temp_store=memory",
    "--sqlite-pragma=cache_size=-32000",  # in kilobytes
    "--search-attribute=Connection=Keyword",
    "--search-attribute=DeliveryState=Keyword",
    "--search-attribute=FailureReason=Keyword",
    "--search-attribute=Verdict=Keyword",
    "--dynamic-config-value=frontend.enableServerVersionCheck=false",
    # By default a workflow is kept for an hour at least, and then for up to half an hour more.
    '--dynamic-config-value=system.namespaceMinRetentionLocal="1s"',
    '--dynamic-config-value=history.retentionTimerJitterDuration="1s"',
)
# These save a quarter of the server's work, and make its lists lag a little.
_LAZY_LISTING = (
    # A workflow that has ended by the time the list is updated is written to it once, not twice.
    "--dynamic-config-value=history.visibilityProcessorMaxPollRPS=2",
    "--dynamic-config-value=history.visibilityTaskBatchSize=1000",
    # A search attribute that is added later is then unknown for up to two seconds.
    "--dynamic-config-value=system.forceSearchAttributesCacheRefreshOnRead=false",
)
# The list of workflows has some sixty indexes, and each costs every workflow a write. These are
# the ones that nothing here searches by. Such a search still works, by reading the list.
_UNUSED_INDEXES = """
    SELECT name FROM sqlite_master
    WHERE type = 'index' AND tbl_name = 'executions_visibility' AND name GLOB 'by_*'
      AND name NOT GLOB 'by_keyword_[0-9]*' AND name NOT IN
          ('by_workflow_id', 'by_workflow_type', 'by_status', 'by_temporal_namespace_division')"""


@dataclass
class Retention:
    """Bounds the store, by keeping finished workflows only briefly while it is large.

    A workflow takes about 13 KB. SQLite reuses a deleted one's room, and never shrinks.
    """

    address: str
    store: Path
    limit_bytes: int = 2**30
    _current: str | None = None

    def adjust(self) -> None:
        """A new retention applies to workflows that finish later. Running ones are always kept."""
        used = used_bytes(self.store)
        wanted = _SHORT_RETENTION if used > self.limit_bytes else _USUAL_RETENTION
        if wanted == self._current:
            return
        if self._current == _SHORT_RETENTION and used > 0.9 * self.limit_bytes:
            return  # or it would flap
        command = ["operator", "namespace", "update", "--namespace=default"]
        options = [f"--retention={wanted}", f"--address={self.address}", "--command-timeout=5s"]
        # Without our environment, whose settings for Temporal are meant for some other server.
        done = subprocess.run(
            [find_temporal(), *command, *options], env={}, capture_output=True, check=False
        )
        if done.returncode == 0:
            if self._current or wanted != _USUAL_RETENTION:
                log.warning("temporal_retention_changed", retention=wanted, used_bytes=used)
            self._current = wanted


def used_bytes(store: Path) -> int:
    """The store's size in use at its last checkpoint. Reading the header takes no lock."""
    with store.open("rb") as file:
        header = file.read(_HEADER.size).ljust(_HEADER.size, b"\0")
    page_size, pages, free = _HEADER.unpack(header)
    return int(page_size * (pages - free))


@dataclass(frozen=True)
class TemporalServer:
    address: str
    ui_url: str | None
    child: Child = field(compare=False)
    ports: list[int]

    def wait_ready(self) -> None:
        self.child.wait_until(self._is_serving, timeout_seconds=120)
        _drop_unused_indexes(self.child.folder / _STORE)  # of a store that it has just made
        write_whole(self.child.folder / _STORE_COMPLETE, b"")

    def retention(self) -> Retention:
        return Retention(self.address, self.child.folder / _STORE)

    def _is_serving(self) -> bool:
        # The port opens early. The banner comes once every service behind it has started.
        return "Server:" in self.child.read_output() and all(map(is_listening, self.ports))


@contextmanager
def run_temporal(
    folder: Path, *, ui: bool = True, lazy_listing: bool = True
) -> Iterator[TemporalServer]:
    with launch_temporal(folder, ui=ui, lazy_listing=lazy_listing) as temporal:
        temporal.wait_ready()
        yield temporal


@contextmanager
def launch_temporal(
    folder: Path, logs: Path | None = None, *, ui: bool = True, lazy_listing: bool = True
) -> Iterator[TemporalServer]:
    """Start the server without waiting until it is ready."""
    program = find_temporal()
    with ExitStack() as held:
        folder = held.enter_context(claim_folder(folder))
        _discard_incomplete_store(folder)
        if (folder / _STORE).exists():  # a large one would keep a running server waiting
            _drop_unused_indexes(folder / _STORE)
        port = held.enter_context(reserve_port(folder / "port", _USUAL_PORT if ui else None))
        if ui:
            ui_port = held.enter_context(reserve_port(folder / "ui-port", _USUAL_UI_PORT))
            ports, ui_url = [port, ui_port], f"http://{LOOPBACK}:{ui_port}"
            ui_options = [f"--ui-port={ui_port}", *_quiet_ui_options(program)]
        else:
            ports, ui_url, ui_options = [port], None, ["--headless"]
        command = [str(program), "server", "start-dev", f"--port={port}", *ui_options, *_OPTIONS]
        command += _LAZY_LISTING if lazy_listing else ()
        # The server waits long for pollers to leave, and loses nothing by being killed.
        child = Child("temporal", command, folder, logs or folder, cwd=folder, grace_seconds=2)
        with child:
            yield TemporalServer(f"{LOOPBACK}:{port}", ui_url, child, ports)


def _quiet_ui_options(program: Path) -> list[str]:
    """Older releases refuse to start when given this option, so ask first."""
    option = "--ui-disable-news-fetch"
    usage = subprocess.run(
        [program, "server", "start-dev", "--help"], capture_output=True, check=False
    )
    return [option] if option.encode() in usage.stdout else []


def _drop_unused_indexes(store: Path) -> None:
    try:
        with closing(sqlite3.connect(store)) as db:
            if drops := "".join(f'DROP INDEX "{name}";' for (name,) in db.execute(_UNUSED_INDEXES)):
                db.executescript(f"BEGIN IMMEDIATE; {drops} COMMIT")
    except sqlite3.Error as error:  # the server is then only slower
        log.warning("temporal_indexes_kept", error=str(error))


def _discard_incomplete_store(folder: Path) -> None:
    """The server makes its tables only in a new file, so it never mends a first start cut short."""
    if not (folder / _STORE_COMPLETE).exists():
        for path in folder.glob(f"{_STORE}*"):
            path.unlink()
