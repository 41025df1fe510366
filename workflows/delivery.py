"""A workflow for each delivery or background call, and one that catches up with a backlog."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError

with workflow.unsafe.imports_passed_through():
    from activities.delivery import CATCH_UP_SECONDS, DeliveryActivities
    from domain.delivery.inbox import RETRYING, UNFINISHED, Progress, State
    from workflows.attributes import DELIVERY_STATE, FAILURE_REASON
    from workflows.retries import (
        ONCE,
        UNCAPPED_RETRIES,
        retry_up_to_cap,
        run_heartbeating,
        wait_after,
    )

Stage = Callable[[DeliveryActivities, int], Awaitable[Progress]]
MENDED = "mended"
_STAGE_TIMEOUT = timedelta(minutes=1)
# A broken delivery is signalled daily. One that is not has left Postgres, as by a restore.
_FORGOTTEN_AFTER = timedelta(days=3)


@workflow.defn(name="Delivery")
class DeliveryWorkflow:
    @workflow.run
    async def run(self, delivery_id: int, decided: Progress | None = None) -> str:
        """A delivery that a batch has `decided` has only its outcome recorded."""
        progress = decided or await _decide(delivery_id)
        _show(progress.state, progress.reason)
        if progress.state == State.DEAD:
            message = f"delivery {delivery_id} is dead: {progress.reason}"
            raise ApplicationError(message, type=progress.reason, non_retryable=True)
        return progress.state


async def _decide(delivery_id: int) -> Progress:
    for stage in (DeliveryActivities.verify, DeliveryActivities.claim, DeliveryActivities.apply):
        progress = await _attempt(stage, delivery_id)
        if progress.state not in UNFINISHED:
            break
    return progress


async def _attempt(stage: Stage, delivery_id: int) -> Progress:
    """First as a cheap local activity. Then as a regular one, whose retries the UI shows."""
    failure = None
    try:
        return await workflow.execute_local_activity_method(
            stage, delivery_id, start_to_close_timeout=_STAGE_TIMEOUT, retry_policy=ONCE
        )
    except ApplicationError as error:
        _show(RETRYING, error.type)
        await wait_after(failure := error)
    except ActivityError:
        _show(RETRYING, "timeout")
    return await retry_up_to_cap(
        lambda policy: workflow.execute_activity_method(
            stage, delivery_id, start_to_close_timeout=_STAGE_TIMEOUT, retry_policy=policy
        ),
        failure,
    )


def _show(state: str, reason: str | None) -> None:
    shown = workflow.info().typed_search_attributes
    if (shown.get(DELIVERY_STATE), shown.get(FAILURE_REASON)) != (state, reason):
        why = FAILURE_REASON.value_set(reason) if reason else FAILURE_REASON.value_unset()
        workflow.upsert_search_attributes([DELIVERY_STATE.value_set(state), why])


@workflow.defn(name="BrokenDelivery")
class BrokenDeliveryWorkflow:
    """Runs for as long as a delivery is dead, parked or failing to fetch, so the UI can list it.

    A delivery's own workflow cannot: once it has closed, its attributes never change.
    """

    def __init__(self) -> None:
        self._news: tuple[str, str | None] | None = None

    @workflow.signal
    def show(self, state: str, reason: str | None) -> None:
        self._news = (state, reason)

    @workflow.run
    async def run(self, delivery_id: int) -> None:
        while True:
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: bool(self._news), timeout=_FORGOTTEN_AFTER)
            state, reason = self._news or (MENDED, None)
            self._news = None
            _show(state, reason)
            if state == MENDED:
                return
            workflow.set_current_details(f"Delivery {delivery_id} is {state}: `{reason}`")


@workflow.defn(name="CatchUp")
class CatchUpWorkflow:
    @workflow.run
    async def run(self, connection: str) -> int:
        return await run_heartbeating(
            DeliveryActivities.apply_backlog,
            connection,
            timeout=timedelta(seconds=2 * CATCH_UP_SECONDS),
            retry=UNCAPPED_RETRIES,
        )


@workflow.defn(name="Errand")
class BackgroundCallWorkflow:
    """One background call: a fetch, a download, a poll or a reminder."""

    @workflow.run
    async def run(self, call_id: int) -> None:
        reason = await retry_up_to_cap(
            lambda policy: run_heartbeating(
                DeliveryActivities.make_call, call_id, timeout=timedelta(hours=2), retry=policy
            )
        )
        if reason:
            raise ApplicationError(f"call {call_id} failed", type=reason, non_retryable=True)
