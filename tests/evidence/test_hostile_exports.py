"""Spoiled files that are read through mappings, or given a suggested one."""

import pytest

from tests.bank.test_exports import CLOSES, DUTCH, GERMAN, HEAD, IN, OPENS, OUT, STATED, TWO_SIDED
from tests.evidence.test_hostile_files import CONNECTIONS, Trials, compare_everything, spoiled
from tests.support import exports
from tests.support.capped import capped, command
from tests.support.spoiling import examples

FILES = {
    "summaries": (HEAD + OPENS + IN + OUT + CLOSES + "Total,,1169.75\n", STATED),
    "two_sided": (TWO_SIDED, STATED),
    "headerless": (IN + OUT, STATED),
    "german": (GERMAN, ()),
    "dutch": (DUTCH, ()),
    "mollie": (exports.MOLLIE, ()),
    "square": (exports.SQUARE, ("--currency", "USD")),
    "braintree": (exports.BRAINTREE, ()),
}
ORDERS = b"order_id,amount,currency,status,created_at,refunded\nA1,9.50,EUR,paid,2025-11-13,1\n"


@pytest.mark.slow
async def test_spoiled_exports(open_site):
    site = await open_site(CONNECTIONS)
    trials, config = Trials(site.folder), ("--config", site.config)
    for name, (valid, stated) in FILES.items():
        await site.json("mappings", "save", name, site.file("valid", valid), *stated)
        for random in examples(name, 2):
            path = trials.file(spoiled(random, valid.encode()))
            await trials.passes(command, "mappings", "suggest", path, *stated)
            await trials.passes(command, *config, "import", path, "--mapping", name)
    for random in examples("orders", 5):
        path = trials.file(spoiled(random, ORDERS))
        await trials.passes(command, *config, "orders", "import", path)
    trials.assert_no_fault()
    await capped(compare_everything, site.config)
    assert (await site.json("ledger", "verify"))["ok"]
