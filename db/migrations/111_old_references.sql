-- A payment that an old reference led to may be left with no order. A run follows a reference to
-- payments only through an order, so the payments are noted by their own ids.
CREATE OR REPLACE FUNCTION note_old_reference() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off AS $$
DECLARE
    former text := OLD.reference;
    own text := OLD.id;
BEGIN
    INSERT INTO order_changes SELECT name FROM (
        SELECT former COLLATE "C"
        UNION SELECT ref FROM payments
              WHERE left(reference, 80) COLLATE "C" = left(former, 80) AND reference = former
        UNION SELECT payment_ref FROM invoices i
              JOIN invoice_payments p ON (p.invoice, p.connection) = (i.id, i.connection)
              WHERE i.id IN (former, own) OR number = former OR i.reference = former
    ) changed (name) WHERE EXISTS (SELECT FROM orders);
    RETURN NULL;
END $$;

-- The next run compares everything, to find those that were missed.
UPDATE order_checks SET basis = NULL;
