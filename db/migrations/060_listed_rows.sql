-- The rows of providers' lists of payments. They book nothing and are only ever read by payment,
-- so they need none of the triggers and few of the indexes that settlement rows have.
CREATE TABLE IF NOT EXISTS listed_rows (LIKE report_rows);
CREATE TABLE IF NOT EXISTS pages_to_move AS SELECT 0::bigint AS first, 5000 AS size;

ALTER TABLE report_rows DISABLE TRIGGER removed;
WITH moved AS (
    DELETE FROM report_rows WHERE source = 'A'
        AND ctid >= (SELECT format('(%s,0)', first)::tid FROM pages_to_move)
        AND ctid < (SELECT format('(%s,0)', first + size)::tid FROM pages_to_move)
    RETURNING *
) INSERT INTO listed_rows TABLE moved;
UPDATE pages_to_move SET first = first + size
WHERE (first + size) * current_setting('block_size')::int < pg_relation_size('report_rows');
-- Repeat the above until its last statement changes no row.

-- This finds none, unless the table was rewritten between two batches.
WITH moved AS (DELETE FROM report_rows WHERE source = 'A' RETURNING *)
INSERT INTO listed_rows TABLE moved;
DROP TABLE pages_to_move;
ALTER TABLE report_rows ENABLE TRIGGER removed, ADD CHECK (source = 'B');

ALTER TABLE listed_rows ADD PRIMARY KEY (key, connection);
-- A row whose key begins with its payment's id is found by that, which saves it an index entry.
CREATE INDEX listed_rows_by_payment ON listed_rows (payment_ref)
    WHERE starts_with(key, payment_ref || ':') IS NOT TRUE;

ALTER FUNCTION rows_of_payment RENAME TO report_rows_of;
CREATE FUNCTION listed_rows_of(of_connection text, ref text) RETURNS SETOF listed_rows
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM listed_rows
    WHERE key >= ref || ':' AND key < ref || ';' AND payment_ref = ref AND connection = of_connection
    UNION ALL
    SELECT * FROM listed_rows
    WHERE payment_ref = ref AND starts_with(key, payment_ref || ':') IS NOT TRUE
      AND connection = of_connection
$$;
CREATE FUNCTION rows_of_payment(of_connection text, ref text) RETURNS SETOF report_rows
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM listed_rows_of(of_connection, ref)
    UNION ALL SELECT * FROM report_rows_of(of_connection, ref)
$$;
