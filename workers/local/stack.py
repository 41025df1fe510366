"""Runs Postgres, Temporal, the API and a worker together, with their data in one folder."""

import asyncio
import http.client
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from domain.access.master_key import MasterKey
from domain.errors import BadInputError, UnreachableError
from providers.disk import write_whole
from services.operations.setup import find_or_make_keys, prepare_cell, prepare_schema, service_url
from settings.loading import ARCHIVE_FOLDER, KEY_FILE, STACK_FILE
from settings.model import LONGEST_STOP_GRACE
from workers.local.child import Child, stop_together
from workers.local.folder import claim_folder
from workers.local.ports import LOOPBACK, reserve_exactly, reserve_first_free
from workers.local.postgres import launch_postgres
from workers.local.supervisor import StopRequested, StopSignals, keep_running
from workers.local.temporal import Retention, launch_temporal

_USUAL_API_PORT = 8080
_BAD_INPUT_EXIT_CODE = 2
_DRAIN_SECONDS = LONGEST_STOP_GRACE.total_seconds() + 10  # both end by themselves before this
# -P keeps a folder named `cli`, `db` or `api` in the user's directory from hiding ours.
_TALLYGATE = (sys.executable, "-P", "-m", "cli")


@dataclass(frozen=True)
class Stack:
    database_url: str = field(repr=False)
    cells: Mapping[str, str] = field(repr=False)  # the URLs of those that are embedded
    temporal_address: str
    temporal_ui_url: str | None
    api_url: str
    webhook_url: str
    config: Path | None
    children: Sequence[Child] = field(repr=False)
    retention: Retention = field(repr=False)

    def supervise(self) -> None:
        """Restart any part that dies, until SIGTERM, SIGINT or SIGHUP."""
        with suppress(StopRequested):
            keep_running(self.children, [self.retention.adjust])


@contextmanager
def run_stack(
    data: Path,
    config: Path | None,
    port: int | None,
    *,
    webhook_port: int | None = None,
    keys: Sequence[MasterKey] = (),
    cells: Sequence[str] = (),
    keep_payments_for: timedelta | None = None,
) -> Iterator[Stack]:
    """Yield once the API is ready.

    `keys` are those of the settings. Without any, the stack keeps one in its folder.
    Outside `supervise`, a signal to stop raises StopRequested.
    """
    with StopSignals() as signals, ExitStack() as held:
        try:
            data = held.enter_context(claim_folder(data))
            config = config.absolute() if config else None
            yield _start(held, data, config, port, webhook_port, keys, cells, keep_payments_for)
        finally:
            signals.disarm()


def _start(
    held: ExitStack,
    data: Path,
    config: Path | None,
    port: int | None,
    webhook_port: int | None,
    keys: Sequence[MasterKey],
    cells: Sequence[str],
    keep_payments_for: timedelta | None,
) -> Stack:
    stack_file, logs = data / STACK_FILE, data / "logs"
    stack_file.unlink(missing_ok=True)
    for folder in (logs, data / ARCHIVE_FOLDER):
        folder.mkdir(mode=0o700, exist_ok=True)
    if webhook_port:
        held.enter_context(reserve_exactly(webhook_port))
    port = held.enter_context(
        reserve_first_free([_USUAL_API_PORT]) if port is None else reserve_exactly(port)
    )

    temporal = held.enter_context(launch_temporal(data / "temporal", logs))
    postgres = held.enter_context(launch_postgres(data / "postgres", logs))
    held.callback(stop_together, postgres.child, temporal.child)
    postgres.wait_ready()
    asyncio.run(find_or_make_keys(postgres.url, data / KEY_FILE, keys))
    asyncio.run(prepare_schema(postgres.url, keep_payments_for))
    database_url = service_url(postgres.url)
    of_cells = {
        name: asyncio.run(prepare_cell(postgres.url, name, keep_payments_for)) for name in cells
    }
    temporal.wait_ready()

    env = {
        **os.environ,
        "TALLYGATE_DATABASE_URL": database_url,
        "TALLYGATE_TEMPORAL__ADDRESS": temporal.address,
        "TALLYGATE_DATA": str(data),
        "TALLYGATE_CONFIG": "",  # they find the file, which may not exist yet, in the stack's own
    }
    if ui_url := temporal.ui_url:
        env = {"TALLYGATE_TEMPORAL__UI_URL": ui_url, **env}
    serve = [*_TALLYGATE, "serve", "--host", LOOPBACK, "--port", str(port)]
    if webhook_port:
        serve += ["--webhook-port", str(webhook_port)]
    api = Child("api", serve, data, logs, env, grace_seconds=_DRAIN_SECONDS)
    worker = Child("worker", [*_TALLYGATE, "worker"], data, logs, env, grace_seconds=_DRAIN_SECONDS)
    stack = Stack(
        database_url=database_url,
        cells=of_cells,
        temporal_address=temporal.address,
        temporal_ui_url=temporal.ui_url,
        api_url=f"http://{LOOPBACK}:{port}",
        webhook_url=f"http://{LOOPBACK}:{webhook_port or port}",
        config=config,
        children=(postgres.child, temporal.child, api, worker),
        retention=temporal.retention(),
    )
    held.callback(stop_together, api, worker)
    held.callback(stack_file.unlink, missing_ok=True)
    described = {k: v for k, v in vars(stack).items() if k not in ("children", "retention")}
    write_whole(stack_file, f"{json.dumps(described, indent=2, default=str)}\n".encode())
    api.start()
    worker.start()
    _wait_for_api(api, worker, port)
    return stack


def _wait_for_api(api: Child, worker: Child, port: int) -> None:
    def is_settled() -> bool:
        return api.exit_code is not None or worker.exit_code is not None or _answers_ready(port)

    api.wait_until(is_settled, timeout_seconds=300)
    for child in (api, worker):
        if child.exit_code == _BAD_INPUT_EXIT_CODE:
            raise BadInputError(child.describe_exit())
        if child.exit_code is not None:
            raise UnreachableError(child.describe_exit())


def _answers_ready(port: int) -> bool:
    with (
        suppress(OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection(LOOPBACK, port, timeout=2)) as connection,
    ):
        connection.request("GET", "/readyz")
        return connection.getresponse().status == http.client.OK
    return False
