-- Requests, invoices and expected splits retire with their payments.

-- The names by which a client's Idempotency-Key is found among a retired payment's. A request's id
-- follows from its key, as in `id_for_key`, so the first two are those ids, in the form of a
-- reference. The third is kept only for a request whose id is neither.
CREATE FUNCTION names_of_key(merchant text, key bytea) RETURNS text[] LANGUAGE sql STABLE RETURN (
    SELECT ARRAY['reference req_' || hex, 'reference req_m' || hex, 'key ' || hex]
    FROM migrations, left(encode(sha256(
        convert_to(to_char(at AT TIME ZONE 'UTC', 'YYYYMMDD"T"HH24MISS.US'), 'UTF8') || '\x00'::bytea
        || convert_to(merchant, 'UTF8') || '\x00'::bytea || key
    ), 'hex'), 24) hex WHERE number = 1
);

CREATE FUNCTION key_has_retired(merchant text, key bytea) RETURNS boolean LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    RETURN EXISTS (SELECT FROM retired_files)
       AND EXISTS (SELECT FROM unnest(names_of_key(merchant, key)) name, retired_named(name));
END $$;

-- Of requests that the calling statement has just inserted, it takes back those whose keys have
-- retired. That needs no lock: if a key is retiring, its insert waits for the commit, and this
-- function then has a later snapshot.
CREATE FUNCTION withdraw_retired_keys(ids text[]) RETURNS SETOF text LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    IF EXISTS (SELECT FROM retired_files) THEN
        -- Calling `key_has_retired` for each would take three times as long.
        RETURN QUERY DELETE FROM requests r WHERE r.id = ANY(ids) AND EXISTS (
            SELECT FROM unnest(names_of_key(merchant, idempotency_key)) name, retired_named(name)
            OFFSET 0
        ) RETURNING r.id;
    END IF;
END $$;

-- Requests and invoices are still looked in: those of payments that retired earlier are there, and
-- so is an invoice that several payments paid.
CREATE OR REPLACE FUNCTION retired_among(of_connection text, wanted text[], most int)
RETURNS SETOF bigint
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('retiring ' || name)) FROM connections
    WHERE name = coalesce(of_connection, name);
    IF EXISTS (SELECT FROM retired_files) THEN
        RETURN QUERY SELECT p.id FROM unnest(wanted) AS given (name), LATERAL (
            SELECT name COLLATE "C"
            UNION ALL SELECT 'reference ' || name WHERE name ^@ 'req_'
            UNION ALL SELECT ref FROM aliases WHERE alias = name
            UNION ALL SELECT payment_ref FROM requests WHERE id = name
            UNION ALL SELECT payment_ref FROM invoice_payments WHERE invoice = name OFFSET 0
        ) meant (ref), retired_named(ref) p WHERE ref IS NOT NULL LIMIT most;
    END IF;
END $$;

DROP TRIGGER append_only ON split_expectations;
CREATE TRIGGER unchanging BEFORE UPDATE OR TRUNCATE ON split_expectations
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER only_retired BEFORE DELETE ON split_expectations WHEN (NOT is_moving_retired())
    EXECUTE FUNCTION refuse_change();
