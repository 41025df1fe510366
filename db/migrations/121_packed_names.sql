-- An array's header takes as much room as two names, so the digests are packed end to end instead.
DROP FUNCTION retired_named;
DO $$
DECLARE
    name regclass;
BEGIN
    FOR name IN SELECT indexrelid FROM pg_index
                WHERE indrelid = 'retired_payments'::regclass AND NOT indisprimary LOOP
        EXECUTE format('DROP INDEX %s', name);
    END LOOP;
END $$;

CREATE FUNCTION packed(digests bigint[]) RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT coalesce(string_agg(int8send(digest), ''), '') FROM unnest(digests) digest);

-- Null past the last.
CREATE FUNCTION digest_at(names bytea, place int) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ('x' || nullif(encode(substr(names, 8 * place - 7, 8), 'hex'), ''))::bit(64)::bigint;

CREATE FUNCTION digests_from(names bytea, first int) RETURNS bigint[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT digest_at(names, place) FROM generate_series(first, length(names) / 8) place);

ALTER TABLE retired_payments ALTER names TYPE bytea USING packed(names);

-- A GIN index takes 40 to 56 bytes for each name, and a B-tree 22 to 29. So a payment's first names
-- each have a B-tree, and only the rest, which few payments have, are left to GIN.
CREATE INDEX retired_name_1 ON retired_payments (digest_at(names, 1));
CREATE INDEX retired_name_2 ON retired_payments (digest_at(names, 2)) WHERE length(names) > 8;
CREATE INDEX retired_name_3 ON retired_payments (digest_at(names, 3)) WHERE length(names) > 16;
CREATE INDEX retired_name_4 ON retired_payments (digest_at(names, 4)) WHERE length(names) > 24;
CREATE INDEX retired_name_5 ON retired_payments (digest_at(names, 5)) WHERE length(names) > 32;
CREATE INDEX retired_name_rest ON retired_payments USING gin (digests_from(names, 6))
    WITH (fastupdate = off) WHERE length(names) > 40;

CREATE FUNCTION retired_named(name text) RETURNS SETOF retired_payments
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.* FROM (SELECT digest_of(name) OFFSET 0) wanted (digest), LATERAL (
        SELECT * FROM retired_payments WHERE digest_at(names, 1) = digest
        UNION ALL SELECT * FROM retired_payments
                  WHERE length(names) > 8 AND digest_at(names, 2) = digest
        UNION ALL SELECT * FROM retired_payments
                  WHERE length(names) > 16 AND digest_at(names, 3) = digest
        UNION ALL SELECT * FROM retired_payments
                  WHERE length(names) > 24 AND digest_at(names, 4) = digest
        UNION ALL SELECT * FROM retired_payments
                  WHERE length(names) > 32 AND digest_at(names, 5) = digest
        UNION ALL SELECT * FROM retired_payments
                  WHERE length(names) > 40 AND digests_from(names, 6) @> ARRAY[digest] OFFSET 0
    ) p
$$;
