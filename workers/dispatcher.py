"""Start the workflow for every row of unfinished work that has none.

Each subject describes its work in a `Subject`, and workers/worker.py lists the subjects.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from temporalio.client import Client, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from activities.base import Activities
from services.operations.alert_sending import expect_runs
from services.repeating import repeat_on_notify
from services.runtime import Runtime
from workers import schedules
from workers.temporal import CALL_TIMEOUT

T = TypeVar("T")
UPKEEP_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 5


@dataclass(frozen=True)
class Poll:
    # Takes due rows and starts their workflows. It is called again at once if it returns True.
    work: Callable[["Dispatcher"], Awaitable[bool | None]]
    channel: str | None = None  # a NOTIFY on it cuts the wait short
    every_seconds: float = 0.5


@dataclass(frozen=True)
class Subject:
    workflows: Sequence[type]
    activities: Sequence[type[Activities]]  # every public method of each is an activity
    polls: Sequence[Poll] = ()
    # Called when Temporal has lost its store, and with it every running workflow.
    make_due_again: Callable[["Dispatcher"], Awaitable[None]] | None = None


class InboxLoad:
    """How busy the inbox is. Deliveries come first, so other work gives way to them."""

    def __init__(self) -> None:
        self.catching_up: set[str] = set()  # connections that are being applied in batches
        self.has_waiting = False
        self.last_started_at = 0.0  # by time.monotonic

    @property
    def is_behind(self) -> bool:
        return self.has_waiting or bool(self.catching_up)

    async def give_way(self, longest_seconds: float) -> None:
        """Wait while the inbox is behind."""
        deadline = time.monotonic() + min(longest_seconds, _LONGEST_PAUSE_SECONDS)
        while self.is_behind and (left := deadline - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(min(left, 0.1))


async def for_each(work: Callable[[T], Awaitable[None]], rows: Sequence[T], at_once: int) -> None:
    """Begin them in order. After a failure no more begin, and it is raised once the rest end."""
    waiting = list(reversed(rows))

    async def one_after_another() -> None:
        try:
            while waiting:
                await work(waiting.pop())
        finally:
            waiting.clear()

    lanes = [one_after_another() for _ in rows[:at_once]]
    for error in await asyncio.gather(*lanes, return_exceptions=True):
        if error:
            raise error


class Dispatcher:
    def __init__(self, runtime: Runtime, client: Client, subjects: Sequence[Subject]) -> None:
        self.runtime = runtime
        self.client = client
        self.task_queue = runtime.settings.temporal.task_queue
        self.tasks = asyncio.TaskGroup()
        self.inbox = InboxLoad()
        self.lost_before = datetime.now(UTC)  # workflows begun later have outlived the store's loss
        self.restore_seen: datetime | None = None  # the last whose gate workflows were ended
        self._subjects = subjects
        self._schedules = schedules.ScheduleKeeper(client)
        self._runs_expected_for: tuple[str, float] | None = None  # a schedule, and a minute

    async def run(self) -> None:
        """Run until cancelled. Each poll has a task of its own, so a slow one delays no other."""
        with suppress(RPCError):  # keeping the schedules tries again
            await schedules.register_attributes(self.client)
        upkeep = (
            Poll(Dispatcher._keep_reconciliation_scheduled, every_seconds=UPKEEP_SECONDS),
            Poll(Dispatcher._keep_archive_scheduled, every_seconds=UPKEEP_SECONDS),
            Poll(Dispatcher._end_stuck_runs, every_seconds=600),
        )
        async with self.tasks:
            for poll in (*upkeep, *(poll for each in self._subjects for poll in each.polls)):
                self.tasks.create_task(self._poll(poll))

    async def start(
        self, workflow: Callable[..., Any], workflow_id: str, *arguments: object, **options: Any
    ) -> WorkflowHandle[Any, Any]:
        """A running workflow with that id is left as it is, unless `options` say otherwise."""
        options.setdefault("id_conflict_policy", WorkflowIDConflictPolicy.USE_EXISTING)
        return await self.client.start_workflow(
            workflow,
            args=arguments,
            id=workflow_id,
            task_queue=self.task_queue,
            rpc_timeout=CALL_TIMEOUT,
            **options,
        )

    def of_cell(self, workflow_id: str) -> str:
        """For a workflow whose id would be the same in every cell."""
        return self.runtime.settings.in_cell(workflow_id)

    async def _poll(self, poll: Poll) -> None:
        runtime, work = self.runtime, partial(poll.work, self)
        await repeat_on_notify(runtime, poll.channel, work, poll.every_seconds, "dispatch_paused")

    async def _keep_reconciliation_scheduled(self) -> None:
        """This schedule always exists, so its absence shows that Temporal has lost its store."""
        await self._schedules.keep(schedules.SCHEDULE_ID, self.runtime.settings, self._recover)
        current = (self._schedules.applied[schedules.SCHEDULE_ID], time.monotonic() // 60)
        if self.runtime.settings.alerts.any_channel and current != self._runs_expected_for:
            coming = await schedules.coming_runs(
                self.client, datetime.now(UTC), self.of_cell(schedules.SCHEDULE_ID)
            )
            await expect_runs(self.runtime, coming)
            self._runs_expected_for = current

    async def _recover(self) -> None:
        # A store that was already empty when we started has lost no workflow begun since.
        if schedules.SCHEDULE_ID in self._schedules.applied:
            self.lost_before = datetime.now(UTC)
        for subject in self._subjects:
            if subject.make_due_again:
                await subject.make_due_again(self)

    async def _keep_archive_scheduled(self) -> None:
        if self.runtime.settings.archive.store:
            await self._schedules.keep(schedules.ARCHIVE_ID, self.runtime.settings)

    async def _end_stuck_runs(self) -> None:
        await schedules.end_stuck_runs(self.client, self.task_queue, datetime.now(UTC))
