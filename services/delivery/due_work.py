"""Take the deliveries and background calls whose workflows are due."""

from datetime import datetime, timedelta

from db.delivery import background_calls, broken, dispatch, inbox
from services.database import autocommit, taking
from services.runtime import Runtime

CHANNEL = inbox.CHANNEL
backlog = autocommit(dispatch.backlog)
take_unfinished = autocommit(dispatch.take_unfinished)
take_follow_ups = autocommit(dispatch.take_follow_ups)
mark_followed_up = autocommit(dispatch.mark_followed_up)
give_back = autocommit(dispatch.give_back)
take_broken = autocommit(broken.take_due)
mark_shown = autocommit(broken.mark_shown)
taking_calls = taking(background_calls.take_due)


async def add_recurring_calls(runtime: Runtime) -> None:
    async with runtime.pool.acquire() as db:
        for connection in runtime.connections.values():
            if connection.adapter.polls_events:
                await background_calls.ensure_recurring(db, "events", connection.name, timedelta(0))
        if (channels := runtime.settings.alerts).any_channel:
            await background_calls.ensure_recurring(db, "reminder", "", channels.remind_every)


async def make_due_again(runtime: Runtime, lost_before: datetime) -> None:
    async with runtime.pool.acquire() as db:
        await dispatch.make_due_again(db, lost_before)
        await background_calls.make_due_again(db)
        await broken.make_due_again(db)
