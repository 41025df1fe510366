"""Today's workflows take up any run that an earlier version left in flight."""

import asyncio
import base64
import re
from pathlib import Path

import pytest
from temporalio import workflow
from temporalio.client import WorkflowExecutionStatus, WorkflowHistory
from temporalio.worker import Replayer
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from tests.gate.test_gate import RUNNING, SIGNED, Shop
from tests.support.checkout import open_checkout
from tests.support.long_lived import lengthen, until_continued
from tests.support.running_clock import running_clock
from tests.support.scenes import until_equal
from workers.worker import WORKFLOWS
from workflows.settlement import BankFolderWorkflow

FOLDER = Path(__file__).with_name("histories")
SANDBOX = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_all_modules())
SAVED = sorted(FOLDER.glob("*.json"))


async def replay(path, workflows=WORKFLOWS):
    history = WorkflowHistory.from_json(path.stem, path.read_text())
    replayer = Replayer(workflows=workflows, workflow_runner=SANDBOX)
    await asyncio.wait_for(replayer.replay_workflow(history), 60)


def test_every_workflow_has_a_saved_history():
    registered = {workflow._Definition.must_from_class(each).name for each in WORKFLOWS}
    saved = {re.search(r'"workflowType":{"name":"(\w+)"', path.read_text())[1] for path in SAVED}
    assert registered == saved, "add a scene to tests/releases/record_histories.py, and run it"


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
async def test_a_saved_history_replays(path):
    """If this fails, put the change behind `workflow.patched`. The history stays as it is."""
    await replay(path)


@workflow.defn(name="BankFolder")
class WaitsFirst:
    @workflow.run
    async def run(self) -> None:
        await workflow.sleep(1)
        await BankFolderWorkflow().run()


async def test_a_changed_workflow_does_not():
    with pytest.raises(workflow.NondeterminismError):
        await replay(FOLDER / "BankFolder.read.json", [WaitsFirst])


def test_no_history_describes_the_machine_that_recorded_it():
    for text in map(Path.read_text, SAVED):
        payloads = [base64.b64decode(each).decode() for each in re.findall('"data":"(.*?)"', text)]
        assert not re.search(r'\d+@\w|["\s]/\w+/|\.py\b', " ".join([text, *payloads]))


@running_clock
async def test_a_gate_continues_as_new_and_loses_no_override(open_site):
    shop = await Shop().open(open_site)
    await shop.reconcile(stating="20.01")
    await until_equal(shop.workflow_status, RUNNING)
    client, gate = await shop.site.temporal(), f"gate:eu:{shop.drifting}"

    await shop.site.stop_worker()  # so that the run finds these together with the suggestion
    first = await lengthen(client, gate)
    for _ in range(3):
        await first.signal("override", SIGNED)  # it names no expiry, so is refused on the record
    await shop.site.start_worker()
    await until_continued(first)
    await shop.override()

    actions = [action for _, action in await shop.trail()]
    assert actions == ["override_refused"] * 3 + ["override_filed"]
    await shop.reconcile()
    await until_equal(shop.workflow_status, WorkflowExecutionStatus.COMPLETED)


async def test_a_request_continues_as_new_and_still_hears_its_webhook(open_site):
    async with open_checkout(open_site, inquire_after=["1h"], reverse_after="2h") as checkout:
        client = await checkout.site.temporal()
        payment_id = await checkout.ask(token="requires_action")
        await checkout.until(payment_id, "requires_action")
        await until_continued(await lengthen(client, f"payment:{payment_id}"))

        checkout.server.finish(payment_id)
        await asyncio.wait_for(client.get_workflow_handle(f"payment:{payment_id}").result(), 30)
        assert (await checkout.until(payment_id))["captured"] == 1000
        assert len(checkout.calls("payment")) == 1
