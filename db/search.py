"""Find whatever is not a booked payment, by an id, a reference or a number."""

from asyncpg import Record

from db.bank.lines import COUNTS_HERE
from db.postgres.pool import Db
from db.settlement.approvals import LASTS, REQUESTS
from domain.settlement.approvals import Action

NUMBERED = (
    *("line", "finding", "batch", "payout", "delivery", "journal", "manual journal"),
    *("run", "override", "request", "rule"),
)
LISTED_STATES = ("dead", "ignored", "parked")  # such a delivery's key is its queue


async def matches(
    db: Db, text: str, noun: str | None, number: int | None, limit: int
) -> list[Record]:
    """`number` is tried as the id of a `noun`, or without one, of each of `NUMBERED`.

    `key` is what the match's page goes by. A match that has no page has none.
    """
    return await db.fetch(
        f"""SELECT * FROM (
               SELECT 'payment' AS noun, provider_ref::text COLLATE "default" AS name,
                      provider_ref::text COLLATE "default" AS key,
                      connection::text COLLATE "default", min(detail) COLLATE "default" AS about
               FROM findings WHERE provider_ref = $5 OR state IN ('open', 'resolved')
                AND merchant_reference = $5 AND provider_ref IS NOT NULL GROUP BY 2, 4
               UNION ALL SELECT 'finding', id::text, id::text, connection, detail FROM findings
               WHERE id = $3 AND coalesce($2, 'finding') = 'finding'
               UNION ALL SELECT 'request', id, id, connection, kind || ', ' || state FROM requests
               WHERE id = $5
               UNION ALL SELECT 'line', id::text, id::text, NULL,
                                concat_ws(', ', booked_on, party, nullif(left(text, 80), ''))
               FROM bank_lines
               WHERE {COUNTS_HERE} AND (id = $3 AND coalesce($2, 'line') = 'line'
                  OR payout = $5 OR reference = $5 OR bank_reference = $5)
               UNION ALL SELECT 'batch', id::text, id::text, NULL, concat_ws(', ', merchant, day)
               FROM settlements WHERE id = $3 AND coalesce($2, 'batch') = 'batch'
               UNION ALL SELECT 'payout', id::text, settlement_id::text, NULL,
                                concat_ws(', ', merchant, state) FROM payouts
               WHERE id = $3 AND coalesce($2, 'payout') = 'payout' OR end_to_end_id = $5
               UNION ALL SELECT 'delivery', id::text,
                                CASE WHEN state = ANY($6) THEN state ELSE payment_ref END,
                                connection,
                                concat_ws(', ', event_type, state, reason) FROM deliveries
               WHERE id = $3 AND coalesce($2, 'delivery') = 'delivery' OR identity = $5
               UNION ALL SELECT 'merchant', id, id, NULL, name FROM merchants WHERE id = $5
               UNION ALL SELECT 'journal', id::text, id::text, NULL,
                                concat_ws(', ', effective_on, merchant, nullif(memo, ''))
               FROM journals WHERE id = $3 AND coalesce($2, 'journal') = 'journal'
               UNION ALL SELECT 'manual journal', id::text, id::text, NULL,
                                concat_ws(', ', detail ->> 'date', detail ->> 'reason', state)
               FROM {REQUESTS} WHERE id = $3 AND action = '{Action.JOURNAL}'
                AND coalesce($2, 'journal') IN ('journal', 'manual journal', 'request')
               UNION ALL SELECT 'request', id::text, NULL, NULL,
                                concat_ws(', ', replace(action, '_', ' '), merchant, state)
               FROM {REQUESTS} WHERE id = $3 AND action <> '{Action.JOURNAL}'
                AND coalesce($2, 'request') = 'request'
               UNION ALL SELECT 'run', id::text, id::text, NULL, verdict FROM runs
               WHERE id = $3 AND coalesce($2, 'run') = 'run'
               UNION ALL SELECT 'override', id::text, id::text, NULL, approver || ': ' || reason
               FROM overrides WHERE id = $3 AND coalesce($2, 'override') = 'override'
               UNION ALL SELECT 'rule', id::text, id::text, NULL, note FROM bank_rules
               WHERE id = $3 AND coalesce($2, 'rule') = 'rule'
           ) found LIMIT $4""",
        *(LASTS, noun, number, limit, text, LISTED_STATES),
    )
