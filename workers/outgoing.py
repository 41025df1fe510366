"""Turn events into messages, and start the workflow that sends them."""

from activities.outgoing import OutgoingActivities
from services.outgoing import sending
from workers.dispatcher import Dispatcher, Poll, Subject
from workflows.outgoing import WebhooksWorkflow


async def _start_sending(dispatcher: Dispatcher) -> None:
    if await sending.due_endpoints(dispatcher.runtime, (), 1):
        await dispatcher.start(WebhooksWorkflow.run, dispatcher.of_cell("webhooks"))


SUBJECT = Subject(
    [WebhooksWorkflow],
    [OutgoingActivities],
    [
        Poll(lambda d: sending.fan_out(d.runtime)),
        Poll(lambda d: sending.sweep(d.runtime)),
        Poll(_start_sending),
    ],
)
