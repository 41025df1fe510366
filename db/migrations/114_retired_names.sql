-- A GIN index takes 40 to 56 bytes for each name, and a B-tree 22 to 29. So a payment's first names
-- each have a B-tree, and only the rest, which few payments have, are left to GIN.
DROP INDEX retired_payments_names_idx;
CREATE INDEX ON retired_payments ((names[1]));
CREATE INDEX ON retired_payments ((names[2])) WHERE names[2] IS NOT NULL;
CREATE INDEX ON retired_payments ((names[3])) WHERE names[3] IS NOT NULL;
CREATE INDEX ON retired_payments ((names[4])) WHERE names[4] IS NOT NULL;
CREATE INDEX ON retired_payments ((names[5])) WHERE names[5] IS NOT NULL;
CREATE INDEX ON retired_payments USING gin ((names[6:])) WITH (fastupdate = off)
    WHERE names[6] IS NOT NULL;

CREATE FUNCTION retired_named(name text) RETURNS SETOF retired_payments
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.* FROM (SELECT digest_of(name) OFFSET 0) wanted (digest), LATERAL (
        SELECT * FROM retired_payments WHERE names[1] = digest
        UNION ALL SELECT * FROM retired_payments WHERE names[2] = digest
        UNION ALL SELECT * FROM retired_payments WHERE names[3] = digest
        UNION ALL SELECT * FROM retired_payments WHERE names[4] = digest
        UNION ALL SELECT * FROM retired_payments WHERE names[5] = digest
        UNION ALL SELECT * FROM retired_payments
                  WHERE names[6] IS NOT NULL AND names[6:] @> ARRAY[digest] OFFSET 0
    ) p
$$;

-- The retired payments that those names lead to, whatever their connection, since the same payment
-- in two is a finding. Until the transaction ends, no other of that connection, or of any, retires.
CREATE OR REPLACE FUNCTION retired_among(of_connection text, wanted text[], most int)
RETURNS SETOF bigint
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('retiring ' || name)) FROM connections
    WHERE name = coalesce(of_connection, name);
    IF EXISTS (SELECT FROM retired_files) THEN
        RETURN QUERY SELECT p.id FROM unnest(wanted) AS given (name), LATERAL (
            SELECT name COLLATE "C"
            UNION ALL SELECT ref FROM aliases WHERE alias = name
            UNION ALL SELECT payment_ref FROM requests WHERE id = name
            UNION ALL SELECT payment_ref FROM invoice_payments WHERE invoice = name OFFSET 0
        ) meant (ref), retired_named(ref) p WHERE ref IS NOT NULL LIMIT most;
    END IF;
END $$;
