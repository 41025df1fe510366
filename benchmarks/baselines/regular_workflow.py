"""A delivery's three steps as regular activities. Alone, as the sandbox imports it each time."""

from datetime import timedelta

from temporalio import workflow


@workflow.defn
class RegularDelivery:
    @workflow.run
    async def run(self, delivery_id: int) -> None:
        for step in ("verify", "claim", "apply"):
            await workflow.execute_activity(
                step, delivery_id, start_to_close_timeout=timedelta(minutes=1)
            )
