-- The rows of providers' lists of payments. They book nothing and are only ever read by payment,
-- so they need none of the triggers and few of the indexes that settlement rows have.
CREATE TABLE listed_rows (LIKE report_rows);

ALTER TABLE report_rows DISABLE TRIGGER removed;
INSERT INTO listed_rows SELECT * FROM report_rows WHERE source = 'A';
DELETE FROM report_rows WHERE source = 'A';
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
