"""The activities of the settlement, payout and bank workflows. Each is given ids only."""

from temporalio import activity

from activities.base import Activities, heartbeating
from cells import bank
from services.settlement import batches, payout_sending


class SettlementActivities(Activities):
    @activity.defn(name="settle_next_day")
    async def settle_next_day(self, merchant: str) -> list[int] | None:
        """The ids of that day's batches, or None once every day that has ended is settled."""
        async with heartbeating():
            return await batches.settle_ended_day(self._runtime, merchant)

    @activity.defn(name="instruct_payout")
    async def instruct(self, settlement_id: int) -> int | None:
        async with heartbeating():
            return await payout_sending.instruct(self._runtime, settlement_id)

    @activity.defn(name="send_payout")
    async def send(self, payout_id: int) -> bool:
        async with heartbeating():
            return await payout_sending.send(self._runtime, payout_id)

    @activity.defn(name="read_bank_folder")
    async def read_bank_folder(self) -> None:
        async with heartbeating():
            await bank.read_incoming(self._runtime)
