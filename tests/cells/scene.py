"""A March at two processors that share their orders and a bank account, worked out by hand."""

import uuid

from cells import bank
from cells.group import runtimes_of
from services.orders import reconciling as orders
from services.reconciliation import running
from tests.support.bank_files import camt, detail, entry, statement
from tests.support.closing import noon
from tests.support.ordering import HEADER, iso
from tests.support.site import section
from tests.support.traffic import QUICK, SECRET, Processor, neutral_file, row

CELLS = {"shop": "east", "eu": "west"}
# Each payment's order and amount. `twice` is paid in both cells, and `halves` in part in each.
SALES = {
    "shop": {"s1": ("a", 10_000), "s2": ("twice", 700), "s3": ("halves", 300), "s4": ("d", 100)},
    "eu": {"e1": ("b", 20_000), "e2": ("twice", 700), "e3": ("halves", 200), "e4": ("f", 100)},
}
MISREPORTED = ("s4", "e4")  # by 0.01
ORDERS = {"a": 100, "b": 200, "twice": 7, "halves": 5, "d": 1, "f": 1, "unpaid": 9}
# The same amount on the same day, so that only their references tell them apart.
PAYOUTS = {"shop": "po_of_shop", "eu": "po_of_europe"}
PERIOD = ("--from", "2026-02-01", "--to", "2026-06-16")


def settings(*, in_cells, **more):
    values = {"provider": "standard", "webhook_secrets": [SECRET], "livemode": False, **more}
    return QUICK + "".join(
        section(f"connections.{name}", **values, **({"cell": cell} if in_cells else {}))
        for name, cell in CELLS.items()
    )


async def sell(site):
    for day, (name, sales) in enumerate(SALES.items(), 2):
        for ref, (order, amount) in sales.items():
            await Processor(site, name).tell(
                "succeeded", ref, amount, noon(3, day), reference=order
            )
    await site.settle()
    for day, (name, sales) in enumerate(SALES.items(), 2):
        rows = [
            row("capture", ref, amount + (ref in MISREPORTED), noon(3, day), fee=10)
            for ref, (_, amount) in sales.items()
        ]
        rows.append(row("payout", "", -5000, noon(3, 10), movement_id=PAYOUTS[name]))
        report = site.file(f"{name}.csv", neutral_file(rows))
        await site.json("import", report, "--connection", name, *PERIOD)


async def import_statement(site, *references):
    """A credit of 50.00 with each reference, and a charge of 2.00."""
    lines = [entry(5000, "2026-03-12", detail(5000, reference=each)) for each in references]
    lines.append(entry(-200, "2026-03-20", detail(-200, text="account fee")))
    stated = statement("2026-03-01", 0, *lines, until="2026-03-31")
    return await site.json("import", site.file("statement.xml", camt(stated)))


async def march(site):
    await sell(site)
    await import_statement(site, *reversed(PAYOUTS.values()))
    lines = [f"{name},{amount},EUR,paid,{iso(noon(3, 2))}" for name, amount in ORDERS.items()]
    await site.json("orders", "import", site.file("orders.csv", "\n".join([HEADER, *lines])))
    await run(site)


async def run(site, *only):
    """The steps of a run in each cell, without the wait for a worker."""
    for runtime in only or runtimes_of(site.runtime):
        run_id, sources = await running.begin(runtime, uuid.uuid4().hex, full=False), []
        for name in runtime.connections:
            reading = await running.read_provider(runtime, name)
            sources += await running.compare(runtime, reading, full=False)
        sources += await bank.reconcile(runtime)
        if await orders.is_in_use(runtime):
            sources += await orders.reconcile(runtime, full=False)
        await running.finish(runtime, run_id, sources)


class Api:
    def __init__(self, site, key):
        self._site, self._headers = site, {"Authorization": f"Bearer {key}"}

    @classmethod
    async def of(cls, site, role="admin", *more):
        return cls(site, (await site.json("keys", "create", "--role", role, *more))["key"])

    async def call(self, method, path, body=None, **headers):
        request = self._site.http.request(method, path, json=body, headers=self._headers | headers)
        async with request as response:
            is_json = "json" in response.content_type
            return response.status, await (response.json() if is_json else response.text())

    async def get(self, path):
        status, answer = await self.call("GET", path)
        assert status == 200, answer
        return answer

    async def pages(self, path, size=3):
        """Every row, a few at a time."""
        rows, after = [], ""
        while True:
            page = await self.get(f"{path}{'&' if '?' in path else '?'}limit={size}{after}")
            rows += page["data"]
            if page["next_after"] is None:
                return rows
            after = f"&after={page['next_after']}"
