-- Files are read in Unicode's composed form, with plain spaces. References from events and from the
-- API now are too, so that the same order's id matches by any road.
CREATE FUNCTION pg_temp.tidy(name text) RETURNS text LANGUAGE sql IMMUTABLE RETURN CASE
    WHEN octet_length(name) = length(name) THEN name ELSE replace(normalize(name), chr(160), ' ') END;

UPDATE payments SET reference = pg_temp.tidy(reference) WHERE reference <> pg_temp.tidy(reference);
UPDATE invoices SET reference = pg_temp.tidy(reference) WHERE reference <> pg_temp.tidy(reference);
UPDATE invoice_payments SET reference = pg_temp.tidy(reference)
WHERE reference <> pg_temp.tidy(reference);
UPDATE orders SET reference = pg_temp.tidy(reference) WHERE reference <> pg_temp.tidy(reference);

-- An order that is stored under two spellings keeps both, and the untidy one shows as unpaid.
WITH renamed AS (
    SELECT min(id) AS was, pg_temp.tidy(id) AS id FROM orders WHERE id <> pg_temp.tidy(id)
      AND NOT EXISTS (SELECT FROM orders other WHERE other.id = pg_temp.tidy(orders.id)) GROUP BY 2
), linked AS (
    UPDATE order_payments SET order_id = renamed.id FROM renamed WHERE order_id = was
) UPDATE orders SET id = renamed.id FROM renamed WHERE orders.id = was;

UPDATE order_checks SET basis = NULL;  -- the next run compares every order
DROP FUNCTION pg_temp.tidy;
