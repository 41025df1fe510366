-- Building an index reads every order, so a first load keeps those that it adds little to.
CREATE OR REPLACE FUNCTION index_orders() RETURNS void LANGUAGE sql SECURITY DEFINER
SET maintenance_work_mem = '192MB' SET max_parallel_maintenance_workers = 1
SET client_min_messages = warning AS $$
    ALTER TABLE orders ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
    CREATE INDEX IF NOT EXISTS orders_by_reference ON orders (reference) WHERE reference IS NOT NULL;
$$;

-- False, with nothing done, if there are orders or anyone else is using them.
DROP FUNCTION unindex_empty_orders;
CREATE FUNCTION unindex_empty_orders(has_references boolean) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    IF EXISTS (SELECT FROM orders) OR NOT pg_try_advisory_xact_lock(hashtext('comparing orders'))
    THEN RETURN false; END IF;
    BEGIN
        LOCK orders NOWAIT;
    EXCEPTION WHEN lock_not_available THEN RETURN false;
    END;
    IF EXISTS (SELECT FROM orders) THEN RETURN false; END IF;
    TRUNCATE orders;  -- which allows COPY FREEZE
    ALTER TABLE orders DROP CONSTRAINT orders_pkey;
    IF has_references THEN DROP INDEX orders_by_reference; END IF;
    RETURN true;
END $$;
REVOKE ALL ON FUNCTION unindex_empty_orders FROM PUBLIC;
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION index_orders SET search_path = %1$I, pg_temp;
        ALTER FUNCTION unindex_empty_orders SET search_path = %1$I, pg_temp', current_schema());
END $$;
