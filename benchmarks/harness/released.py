"""A database as the first release left it, with as many payments as are wanted."""

from db.postgres.migrate import scripts
from db.postgres.pool import Db

SCHEMA = 13
LISTED_ROWS_EACH = 3
# Written straight into that schema's tables, in the shape of Adyen's captured payments. No
# migration reads a hash or a body.
_LOAD = """
    INSERT INTO connections (name, provider) VALUES ('eu', 'adyen');
    INSERT INTO imports (connection, source, format, name)
    VALUES ('eu', 'A', 'adyen_payment_accounting', 'a'),
           ('eu', 'B', 'adyen_settlement_details', 'b');
    INSERT INTO accounts (merchant, name, scope, currency, seq, hash)
    SELECT 'default', name, '', 'EUR', {count}, ''
    FROM unnest(ARRAY['merchant_payable', 'processor_receivable']) name;
    CREATE TEMP TABLE sold ON COMMIT DROP AS
    SELECT n, upper(left(md5(n::text), 16)) AS ref, upper(right(md5(n::text), 16)) AS capture,
           1736121600 + 8 * n AS at, 1000 + n % 9000 AS amount
    FROM generate_series(1, {count}) n;
    INSERT INTO deliveries (connection, identity, origin, state, event_type, payment_ref)
    SELECT 'eu', format('AUTHORISATION:%s::SimulatedShopECOM:true:%sEUR', ref, amount), 'webhook',
           'applied', 'AUTHORISATION', ref FROM sold;
    INSERT INTO delivery_bodies SELECT n, repeat(ref, 40)::bytea FROM sold;
    INSERT INTO payments
    SELECT n, 1, 1, at, amount, amount, 0, 0, 0, 0, 0, 0, 0, false, false, ref, 'eu', 'EUR',
           'captured', 'default', 'SimulatedShopECOM', NULL, NULL, 0, 'order:' || ref, 'visa', NULL,
           format('[["authorized","%s",%s,"EUR",%s,"automatic",%s]]', ref, amount, at, n)
    FROM sold;
    INSERT INTO journals (id, payment_id, delivery_id, effective_on, merchant, memo)
    SELECT n, n, n, to_timestamp(at), 'default', '' FROM sold;
    INSERT INTO entries
    SELECT n, n, n, amount * (2 * a.id - 3), a.id, 'default', 'EUR', 'capture', sha256('')
    FROM sold, accounts a ORDER BY n;
    INSERT INTO report_rows
    SELECT to_timestamp(at), import, source, 'eu', ref, kind, 'EUR', amount, amount, 0, amount,
           'EUR', NULL, concat_ws(':', ref, label, capture, 1), label, 'SimulatedShopECOM', capture,
           'order:' || ref, 'visa', CASE source WHEN 'B' THEN 'SimulatedShopECOM/' || n / 10000 END
    FROM sold, (
        VALUES (1, 'A', 'authorization', 'Authorised'), (1, 'A', 'capture', 'SentForSettle'),
               (1, 'A', 'capture_echo', 'Settled'), (2, 'B', 'capture', 'Settled')
    ) listed (import, source, kind, label) ORDER BY source, n"""


async def make_released(db: Db, payments: int, schema: int = SCHEMA) -> None:
    """In an empty database. A later `schema` is reached by its migrations."""
    await db.execute(
        "CREATE TABLE migrations (number int PRIMARY KEY, at timestamptz DEFAULT now())"
    )
    for number, script in sorted(scripts().items()):
        if number <= schema:
            await db.execute(f"{script}; INSERT INTO migrations VALUES ({number})")
        if number == SCHEMA:
            await db.execute(_LOAD.format(count=payments))
