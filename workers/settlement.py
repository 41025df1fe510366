"""Start settlements at each merchant's cutoff, payouts for their batches, and the bank's import."""

from datetime import date

from activities.settlement import SettlementActivities
from services.settlement import due_work
from workers.dispatcher import Dispatcher, Poll, Subject
from workflows.settlement import BankFolderWorkflow, PayoutWorkflow, SettlementWorkflow

_AT_ONCE = 8


async def _start_settlements(dispatcher: Dispatcher) -> bool:
    """Not a Temporal schedule: that would miss a skipped hour, and fire twice in a repeated one."""

    async def start(merchant: str, day: date) -> None:
        name = dispatcher.of_cell(f"settlement:{merchant}:{day}")
        await dispatcher.start(SettlementWorkflow.run, name, merchant)

    return await due_work.start_settlements(dispatcher.runtime, _AT_ONCE, start)


async def _start_payouts(dispatcher: Dispatcher) -> bool:
    async with due_work.taking_payouts(dispatcher.runtime, _AT_ONCE) as due:
        for settlement_id, merchant, currency, day in due:
            name = dispatcher.of_cell(f"payout:{merchant}:{day}:{currency}")
            await dispatcher.start(PayoutWorkflow.run, name, settlement_id)
    return bool(due)


async def _start_bank_import(dispatcher: Dispatcher) -> None:
    """Cells share the folder, and so this workflow: whichever starts it imports for all."""
    if await due_work.has_bank_files(dispatcher.runtime):
        await dispatcher.start(BankFolderWorkflow.run, "bank-folder")


SUBJECT = Subject(
    [SettlementWorkflow, PayoutWorkflow, BankFolderWorkflow],
    [SettlementActivities],
    [
        Poll(_start_settlements),
        Poll(_start_payouts),
        Poll(_start_bank_import),
        Poll(lambda d: due_work.review_if_due(d.runtime)),
    ],
    lambda d: due_work.make_due_again(d.runtime),
)
