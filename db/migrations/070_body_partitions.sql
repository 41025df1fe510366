-- Bodies are partitioned by their delivery's id, so that old ones leave by dropping a table.
-- The default partition takes those that outlive their own, and any that no partition was made for.
ALTER TABLE delivery_bodies RENAME TO delivery_bodies_first;
ALTER INDEX delivery_bodies_pkey RENAME TO delivery_bodies_first_pkey;
CREATE TABLE delivery_bodies (LIKE delivery_bodies_first INCLUDING STORAGE, PRIMARY KEY (id))
    PARTITION BY RANGE (id);
CREATE TABLE delivery_bodies_rest PARTITION OF delivery_bodies DEFAULT
    WITH (toast_tuple_target = 8160);

DO $$
DECLARE
    beyond bigint := (SELECT max(id) + 1 FROM delivery_bodies_first);
BEGIN
    IF beyond IS NULL THEN
        DROP TABLE delivery_bodies_first;
    ELSE  -- This reads the table once, and rewrites nothing.
        EXECUTE format('ALTER TABLE delivery_bodies ATTACH PARTITION delivery_bodies_first
                        FOR VALUES FROM (0) TO (%s)', beyond);
    END IF;
END $$;

-- Each holds the ids from `first` up to, and not including, `beyond`.
CREATE VIEW body_partitions AS
SELECT c.relname::text AS name, bounds[1]::bigint AS first, bounds[2]::bigint AS beyond
FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid,
    regexp_match(pg_get_expr(c.relpartbound, c.oid), '(\d+)\D+(\d+)') bounds
WHERE i.inhparent = 'delivery_bodies'::regclass AND bounds IS NOT NULL;

-- The services' role owns nothing, so these two act with the owner's rights.
CREATE FUNCTION add_body_partition(size bigint) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    start bigint;
BEGIN
    LOCK delivery_bodies;
    start := greatest((SELECT max(beyond) FROM body_partitions),
                      (SELECT max(id) + 1 FROM deliveries), 1);
    EXECUTE format('CREATE TABLE %I PARTITION OF delivery_bodies FOR VALUES FROM (%s) TO (%s)
                    WITH (toast_tuple_target = 8160)', 'delivery_bodies_' || start, start, start + size);
END $$;

-- The bodies that are to be `kept` move to the default partition.
CREATE FUNCTION drop_body_partition(of_name text, kept bigint[]) RETURNS void LANGUAGE plpgsql
SECURITY DEFINER AS $$
BEGIN
    IF of_name IN (SELECT name FROM body_partitions) THEN
        EXECUTE format('ALTER TABLE delivery_bodies DETACH PARTITION %I', of_name);
        EXECUTE format('INSERT INTO delivery_bodies SELECT * FROM %I WHERE id = ANY($1)', of_name)
            USING kept;
        EXECUTE format('DROP TABLE %I', of_name);
    END IF;
END $$;
REVOKE ALL ON FUNCTION add_body_partition, drop_body_partition FROM PUBLIC;
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION add_body_partition SET search_path = %1$I, pg_temp;
        ALTER FUNCTION drop_body_partition SET search_path = %1$I, pg_temp', current_schema());
END $$;
