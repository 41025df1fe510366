-- Each connection's listed rows are a partition. Its first import fills that before it has indexes,
-- which halves Postgres's work, and before it is attached, so that no reader waits.
DROP FUNCTION listed_rows_of;
ALTER TABLE listed_rows RENAME TO listed_rows_0;
ALTER TABLE listed_rows_0 RENAME CONSTRAINT listed_rows_pkey TO listed_rows_0_pkey;
ALTER INDEX listed_rows_by_payment RENAME TO listed_rows_0_payment_ref_idx;
CREATE TABLE listed_rows (LIKE listed_rows_0 INCLUDING INDEXES) PARTITION BY LIST (connection);

-- The connections that have rows already go on sharing their table.
DO $$
DECLARE
    names text := (
        SELECT string_agg(DISTINCT quote_literal(connection), ', ') FROM imports WHERE source = 'A');
BEGIN
    IF names IS NULL AND NOT EXISTS (SELECT FROM listed_rows_0) THEN
        DROP TABLE listed_rows_0;
    ELSE
        EXECUTE format(
            'ALTER TABLE listed_rows ATTACH PARTITION listed_rows_0 FOR VALUES IN (%s)', names);
    END IF;
END $$;

CREATE FUNCTION listed_rows_of(of_connection text, ref text) RETURNS SETOF listed_rows
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM listed_rows
    WHERE key >= ref || ':' AND key < ref || ';' AND payment_ref = ref AND connection = of_connection
    UNION ALL
    SELECT * FROM listed_rows
    WHERE payment_ref = ref AND starts_with(key, payment_ref || ':') IS NOT TRUE
      AND connection = of_connection
$$;

-- The services' role owns nothing, so these two act with the owner's rights. The first gives the
-- new table's name, or null unless this is the connection's first import of listed rows.
CREATE FUNCTION create_listed_rows(import int) RETURNS text LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    name text := 'listed_rows_' || import;
    of_connection text := (
        SELECT connection FROM imports this WHERE (id, source) = (import, 'A') AND NOT EXISTS (
            SELECT FROM imports WHERE (connection, source) = (this.connection, 'A') AND id <> import));
BEGIN
    IF of_connection IS NULL THEN RETURN NULL; END IF;
    -- With the check, attaching it need not read every row.
    EXECUTE format('CREATE TABLE %1$I (LIKE listed_rows, CHECK (connection = %2$L));
                    GRANT INSERT ON %1$I TO SESSION_USER', name, of_connection);
    RETURN name;
END $$;

CREATE FUNCTION attach_listed_rows(import int) RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET maintenance_work_mem = '384MB' SET max_parallel_maintenance_workers = 1 AS $$
BEGIN
    EXECUTE format('ALTER TABLE listed_rows ATTACH PARTITION %I FOR VALUES IN (%L)',
        'listed_rows_' || import, (SELECT connection FROM imports WHERE id = import));
END $$;

REVOKE ALL ON FUNCTION create_listed_rows, attach_listed_rows FROM PUBLIC;
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION create_listed_rows SET search_path = %1$I, pg_temp;
        ALTER FUNCTION attach_listed_rows SET search_path = %1$I, pg_temp', current_schema());
END $$;
