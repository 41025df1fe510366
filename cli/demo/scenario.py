"""Run the demo's traffic through the product, and collect what each stage shows."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterable
from pathlib import Path
from typing import Any

from cells.routing import routed
from cli.demo.traffic import FLORIST, Providers
from cli.output import as_list
from domain.access.roles import Role
from domain.bank.messages import BankAccount
from domain.errors import UnreachableError
from domain.evidence.files import ReadOptions
from domain.findings.kinds import FindingKind
from domain.settlement.approvals import Caller
from domain.settlement.payouts import PayoutState
from services.access import operators
from services.bank.listing import list_lines
from services.database import transactional
from services.delivery import queues
from services.evidence.importing import import_files
from services.gate.holds import list_holds
from services.gate.overrides import override
from services.ledger.positions import list_positions
from services.merchant import profiles
from services.orders import importing
from services.orders.story import tell
from services.reconciliation.report import exception_report
from services.reconciliation.runs import run_now
from services.runtime import Runtime
from services.settlement import approvals, reading
from services.settlement.batches import settle_today
from simulator import send

_ACCOUNT = BankAccount(holder="Florist", iban="NL91ABNA0417164300")  # the IBAN registry's example
_WORKER_WAIT_SECONDS = 60
_add_operator = transactional(operators.insert_operator)


async def run_scenario(
    opened: Runtime, providers: Providers, api_url: str, folder: Path
) -> dict[str, Any]:
    await _add_merchants(opened, providers)
    story: dict[str, Any] = {"receipts": await _send_webhooks(providers, api_url)}
    files = providers.write_adyen_reports(folder)
    await import_files(opened, files, ReadOptions(), connection_name="eu", actor="demo")
    await _import_orders(opened, providers, folder / "orders.csv")
    story |= await _reconcile(opened)
    story["payments"] = await as_list(routed(list_positions)(opened, None, None, None, None))
    story["gate"] = await as_list(routed(list_holds)(opened))
    story["deliveries"] = (await routed(queues.summary)(opened))["states"]
    story |= await _settle_and_pay(opened, providers)
    twice = [each for each in story["findings"] if each["kind"] == FindingKind.ORDER_PAID_TWICE]
    story["order"] = await routed(tell)(opened, twice[0]["merchant_reference"]) if twice else None
    # The override comes last, or the batch would pay the payment that it is meant to withhold.
    refs = ([each["provider_ref"] for each in story["withheld"]] or story["blocked"])[:1]
    asked = {"approver": "demo", "reason": "to show break-glass", "for": "2h", "payments": refs}
    story["override"] = await routed(override)(opened, asked) if refs else None
    story["gate_after_override"] = await as_list(routed(list_holds)(opened))
    return story


async def _add_merchants(opened: Runtime, providers: Providers) -> None:
    """Before any webhook, since a payment is routed when it is first seen."""
    for name, fields in providers.merchants().items():
        await routed(profiles.save)(opened, Caller("demo"), name, fields)
    clerk = Caller.of(await _add_operator(opened, "demo", "clerk", Role.OPERATOR))
    treasurer = Caller.of(await _add_operator(opened, "demo", "treasurer", Role.OPERATOR))
    asked = await routed(approvals.ask_for_account)(opened, FLORIST, _ACCOUNT, clerk)
    await routed(approvals.approve)(opened, asked["id"], treasurer)


async def _send_webhooks(providers: Providers, api_url: str) -> list[dict[str, Any]]:
    receipts = []
    for name, account in (("shop", providers.shop), ("eu", providers.eu)):
        statuses = Counter(await send(f"{api_url}/webhooks/{name}", account.webhooks))
        receipts += [
            {"connection": name, "status": s, "count": n} for s, n in sorted(statuses.items())
        ]
    return receipts


async def _import_orders(opened: Runtime, providers: Providers, path: Path) -> None:
    await asyncio.to_thread(path.write_text, providers.orders)
    if mapping := await routed(importing.find_mapping)(opened, path, ReadOptions(), None):
        file = await routed(importing.open_file)(opened, path, ReadOptions(), mapping)
        await routed(importing.import_file)(opened, file, actor="demo")


async def _reconcile(opened: Runtime) -> dict[str, Any]:
    async with routed(exception_report)(opened, await routed(run_now)(opened)) as parts:
        return {
            name: await as_list(part) if isinstance(part, AsyncIterable) else part
            for name, part in parts.items()
        }


async def _settle_and_pay(opened: Runtime, providers: Providers) -> dict[str, Any]:
    """Cut today's batch, let the worker and the bank pay it, and reconcile again."""
    cut = await routed(settle_today)(opened, FLORIST, "demo", is_dry=False, withheld_limit=0)
    ids = [batch["id"] for batch in cut["settlements"]]
    await _until_sent(opened, ids)
    providers.run_bank()
    run = await _reconcile(opened)
    return {
        "settlements": await as_list(routed(reading.list_batches)(opened, ids=ids)),
        "withheld": await as_list(routed(reading.list_withheld)(opened, FLORIST)),
        "payouts": await as_list(routed(reading.list_payouts)(opened)),
        "bank_lines": await as_list(routed(list_lines)(opened, None, None, None)),
        "final_run": {name: run[name] for name in ("run", "verdict", "sources", "findings")},
    }


async def _until_sent(opened: Runtime, settlement_ids: list[int]) -> None:
    deadline = time.monotonic() + _WORKER_WAIT_SECONDS
    while time.monotonic() < deadline:
        sent = await as_list(routed(reading.list_payouts)(opened, state=PayoutState.SENT))
        if {each["settlement"] for each in sent} >= set(settlement_ids):
            return
        await asyncio.sleep(0.05)
    raise UnreachableError("the worker did not send the payout to the bank")
