"""The second half of migration 011: seal the rows that earlier versions wrote in plain."""

from msgspec import convert

from db import delivery, outgoing, payout, payout_approvals
from db.keyring import Keyring
from db.pool import Db
from domain.bank import BankAccount

_ANY = """SELECT EXISTS (SELECT FROM plain_bodies) OR EXISTS (SELECT FROM webhook_endpoints)
              OR EXISTS (SELECT FROM approvals)"""


async def seal_plain_rows(db: Db, keyring: Keyring) -> None:
    """An empty database needs no key."""
    if await db.fetchval(_ANY):
        await keyring.start(db)
        for seal in (_seal_bodies, _seal_secrets, _seal_accounts, _seal_instructions):
            await seal(db, keyring)
    await db.execute("DROP TABLE plain_bodies")


async def _seal_bodies(db: Db, keyring: Keyring) -> None:
    # A cursor that can be closed, since an open one would keep its table from being dropped.
    await db.execute(
        """DECLARE plain CURSOR FOR
           SELECT id, origin, connection, identity, body, sha256(body) = digest AS is_whole
           FROM plain_bodies LEFT JOIN deliveries USING (id)"""
    )
    while page := await db.fetch("FETCH 500 FROM plain"):
        sealed = []
        for row in page:
            label = delivery.body_label(row["origin"], row["connection"], row["identity"])
            # Bytes that were already damaged are kept, but must not come to pass for sound.
            label = label if row["is_whole"] else f"damaged {label}"
            sealed.append((row["id"], await keyring.seal(db, label, row["body"])))
        await db.copy_records_to_table("delivery_bodies", records=sealed)
    await db.execute("CLOSE plain")


async def _seal_secrets(db: Db, keyring: Keyring) -> None:
    for id_, *secrets in await db.fetch("SELECT id, secret, old_secret FROM webhook_endpoints"):
        label = outgoing.secret_label(id_)
        sealed = [each and await keyring.seal(db, label, each) for each in secrets]
        query = "UPDATE webhook_endpoints SET secret = $2, old_secret = $3 WHERE id = $1"
        await db.execute(query, id_, *sealed)


async def _seal_accounts(db: Db, keyring: Keyring) -> None:
    query = "SELECT id, merchant, detail FROM approvals WHERE action = $1"
    for id_, merchant, detail in await db.fetch(query, payout_approvals.BANK_ACCOUNT):
        account = convert(detail, BankAccount)
        await payout_approvals.seal_account(db, keyring, id_, merchant, account)


async def _seal_instructions(db: Db, keyring: Keyring) -> None:
    after = 0
    query = "SELECT id, end_to_end_id, instruction FROM payouts WHERE id > $1 ORDER BY id LIMIT 500"
    while page := await db.fetch(query, after):
        sealed = [
            (id_, await keyring.seal(db, payout.instruction_label(end_to_end_id), instruction))
            for id_, end_to_end_id, instruction in page
        ]
        await db.executemany("UPDATE payouts SET instruction = $2 WHERE id = $1", sealed)
        after = page[-1]["id"]
