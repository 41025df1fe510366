"""Ask for a run, wait for it, and look runs up. The dispatcher starts what is asked for."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from db.access import audit
from db.postgres.listener import Listener
from db.postgres.pool import Db, alongside
from db.reconciliation import runs
from domain.errors import NotFoundError, UnreachableError
from services.database import Database, streaming, transactional

CHANNEL = runs.CHANNEL
_POLL_SECONDS = 0.25
_SLOW_SECONDS = 1
_WORKER_WAIT_SECONDS = 30

list_runs = streaming(runs.listing)
is_any_requested = transactional(runs.is_any_requested)
latest_run = transactional(runs.latest_finished)
request_if_run_was_lost = transactional(runs.request_if_run_was_lost)


@transactional
async def request_run(db: Db, actor: str | None, *, full: bool = False) -> int:
    """Returns the request's id. An `actor` is written to the audit trail."""
    request_id = await runs.add_request(db, full=full)
    if actor is not None:
        await audit.write(db, actor, "run_requested", {"request": request_id})
    return request_id


@transactional
async def run_of_request(db: Db, request_id: int) -> int | None:
    """None until that run has finished."""
    if request := await runs.get_request(db, request_id):
        run_id: int | None = request["run_id"]
        return run_id
    raise NotFoundError("no request for a run has that id")


async def run_now(
    database: Database,
    *,
    full: bool = False,
    when_slow: Callable[[], Awaitable[None]] | None = None,
) -> int:
    """Ask for a run, and return its id once it has finished. Simultaneous requests share one.

    `when_slow` is called once if no worker attends to the request, and may raise the reason.
    """
    request_id = await request_run(database, None, full=full)
    listener = Listener(database.url, CHANNEL)
    async with alongside(listener.listen()):
        with listener.watching() as notified:
            return await _answer_to(database, request_id, notified, when_slow)


async def _answer_to(
    database: Database,
    request_id: int,
    notified: asyncio.Event,
    when_slow: Callable[[], Awaitable[None]] | None,
) -> int:
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(notified.wait(), _POLL_SECONDS)
        notified.clear()
        request = await runs.get_request(database.pool, request_id)
        if request is None:
            raise UnreachableError("Postgres has lost the request for the run: ask for it again")
        if request["run_id"]:
            return int(request["run_id"])
        if request["was_restarted"]:
            raise UnreachableError(
                "Temporal has lost the run, or it failed; a worker has started another, "
                "which `tallygate runs` will show"
            )
        if request["overdue_seconds"] > _WORKER_WAIT_SECONDS:
            raise UnreachableError(
                "no worker is running, or none can reach Temporal; the run waits for the next one"
            )
        if when_slow and request["overdue_seconds"] > _SLOW_SECONDS:
            await when_slow()
            when_slow = None


@transactional
async def dispatch_requests(db: Db, start_or_join: Callable[[bool], Awaitable[str]]) -> bool:
    """Give every waiting request a running workflow, and return whether any was due.

    `start_or_join` is told whether a full run is wanted, and returns the workflow's run id. The
    requests stay locked meanwhile, so that a run which answers them just then starts no other.
    """
    if due := await runs.lock_due_requests(db):
        workflow_run = await start_or_join(any(request["is_full"] for request in due))
        await runs.attach_requests(db, [request["id"] for request in due], workflow_run)
    return bool(due)
