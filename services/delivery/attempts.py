"""The three stages of a single delivery (verify, claim, apply), and the count of its failures."""

import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import structlog
from asyncpg import Record

from db.delivery import inbox
from db.delivery.inbox import DeliveryResult
from db.postgres.pool import UNAVAILABLE, Db, plan_once
from domain.delivery import inbox as rules
from domain.delivery.inbox import DeliveryError, ParsedEvent, Progress, Reason, RetryError, State
from services.database import Database, autocommit
from services.delivery.apply import apply, interpret
from services.runtime import Runtime
from services.startup import refresh_settings

log = structlog.get_logger()
Stage = Callable[["Attempt", Db], Awaitable[Progress]]
failed_attempts = autocommit(inbox.failed_attempts)


class _UnknownConnectionError(Exception):
    """The API has taken a delivery for a connection that this worker's settings lack."""


@dataclass(frozen=True)
class Attempt:
    runtime: Runtime
    delivery_id: int
    lease: str  # names the workflow run that makes this attempt
    max_attempts: int

    async def run(self, stage: Stage) -> Progress:
        """A failure is counted, and raises RetryError until the delivery is dead."""
        try:
            with suppress(_UnknownConnectionError):
                async with self.runtime.pool.acquire() as db:
                    return await stage(self, db)
            await refresh_settings(self.runtime)  # the API may have read them a moment sooner
            async with self.runtime.pool.acquire() as db:
                return await stage(self, db)
        except (RetryError, *UNAVAILABLE):
            raise
        except _UnknownConnectionError:  # on another host, new settings may come later still
            detail = "the worker's settings have no such connection"
            return await self._count_failure(Reason.UNKNOWN_CONNECTION, detail)
        except Exception as error:
            detail = type(error).__name__  # only the class: the message may quote the body
            log.error("delivery_failed", delivery=self.delivery_id, error=detail)
            return await self._count_failure(Reason.INTERNAL_ERROR, detail)

    async def verify(self, db: Db) -> Progress:
        """Check that the bytes are intact, readable and not to be ignored."""
        stored = await inbox.read(db, self.delivery_id)
        if stored is None or stored["state"] not in rules.UNFINISHED:
            return await self._report_decided(db, stored)
        if (event := await self._parse(db, stored)) and not event.ignored:
            return Progress(stored["state"])
        return await self.apply(db)  # which records why it is dead or ignored

    async def claim(self, db: Db) -> Progress:
        if await self._take_lease(db):
            return Progress(State.CLAIMED)
        stored = await inbox.read(db, self.delivery_id)
        if stored is not None and stored["state"] in rules.UNFINISHED:
            raise self._lease_held()
        return await self._report_decided(db, stored)

    async def apply(self, db: Db) -> Progress:
        async with db.transaction():
            await plan_once(db)
            stored = await inbox.lock_unfinished(db, [self.delivery_id])
            if not stored:
                return await self._report_decided(db, await inbox.read(db, self.delivery_id))
            if (connection := self.runtime.connections.get(stored[0]["connection"])) is None:
                raise _UnknownConnectionError
            (result,) = await apply(db, connection, stored)
        return _log_result(result)

    async def _report_decided(self, db: Db, stored: Record | None) -> Progress:
        """The delivery was decided elsewhere, as by a batch, so only its outcome is recorded."""
        if stored is None and self.runtime.settings.archive.keep_payments_for:
            # It repeated a delivery that had retired, and so was deleted.
            return _log_result(DeliveryResult(self.delivery_id, State.DUPLICATE))
        if stored is None:
            return _log_result(DeliveryResult(self.delivery_id, State.DEAD, Reason.CORRUPTED))
        await inbox.workflow_done(db, self.delivery_id)
        result = DeliveryResult(self.delivery_id, stored["state"], stored["reason"])
        return _log_result(await self._with_payment(db, stored, result))

    async def _count_failure(self, reason: Reason, detail: str) -> Progress:
        async with self.runtime.pool.acquire() as db:
            await self._take_lease(db)
            failure = DeliveryResult(self.delivery_id, State.DEAD, reason, detail)
            failure = await self._with_payment(db, await inbox.read(db, self.delivery_id), failure)
            failed = await inbox.record_failure(db, failure, self.lease, self.max_attempts)
            if failed is None:
                raise self._lease_held()
            if failed["state"] == State.DEAD:
                await inbox.workflow_done(db, self.delivery_id)
                return _log_result(failure)
        raise await next_retry(self.runtime, reason, detail, failed["attempts"], self.max_attempts)

    async def _with_payment(
        self, db: Db, stored: Record | None, result: DeliveryResult
    ) -> DeliveryResult:
        """Add the event's type and payment, so that the payment is held if the delivery dies."""
        if stored and (event := await self._parse(db, stored)):
            ref = event.update.ref if event.update else None
            return result._replace(event_type=event.event_type, payment_ref=ref)
        return result

    async def _parse(self, db: Db, stored: Record) -> ParsedEvent | None:
        if connection := self.runtime.connections.get(stored["connection"]):
            body = await inbox.open_body(db, connection.keyring, stored)
            with suppress(DeliveryError):
                return interpret(stored, body, connection.translate, None)
        return None

    async def _take_lease(self, db: Db) -> bool:
        duration = self.runtime.settings.deliveries.lease
        return await inbox.claim(db, self.delivery_id, self.lease, duration)

    def _lease_held(self) -> RetryError:
        wait = self.runtime.settings.deliveries.lease.total_seconds() / 4
        return RetryError(Reason.LEASE_HELD, "another run holds the lease", wait)


async def next_retry(
    database: Database, reason: Reason, detail: str, attempts: int, max_attempts: int
) -> RetryError:
    """Temporal has neither jitter nor a retry budget, so each failure names its own delay."""
    limits = database.settings.deliveries
    first, longest = limits.first_retry.total_seconds(), limits.longest_retry.total_seconds()
    slot = await inbox.take_retry_slot(database.pool, limits.retries_per_second)
    delay = max(slot, rules.backoff_seconds(attempts, first, longest, random.random()))
    return RetryError(reason, detail, delay, max_attempts)


def log_decided(
    delivery: int, payment: str | None, state: str, reason: str | None, **more: str
) -> None:
    """The one line that is logged for a delivery's own workflow."""
    log.info(
        "delivery_decided", delivery=delivery, payment=payment, state=state, reason=reason, **more
    )


def _log_result(result: DeliveryResult) -> Progress:
    log_decided(result.id, result.payment_ref, result.state, result.reason)
    return Progress(result.state, result.reason)
