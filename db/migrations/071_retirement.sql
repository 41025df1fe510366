-- A settled payment of an archived month retires: every row about it moves to a file of the archive.

-- The least age at which the ledger's rows may leave. Only the owner can set it; null forbids it.
CREATE TABLE retirement (keep_for interval);
INSERT INTO retirement DEFAULT VALUES;

-- What each such file may hold, so that a reader fetches only those that it needs.
CREATE TABLE retired_files (
    id int PRIMARY KEY,  -- in archive_files
    connection text NOT NULL,
    first_day date NOT NULL,
    last_day date NOT NULL,
    payments int8range NOT NULL,
    journals int8range NOT NULL,
    merchants text[] NOT NULL
);

-- A payment that has come back has no row here, though its file still has it.
CREATE TABLE retired_payments (
    id bigint PRIMARY KEY,
    file_id int NOT NULL,
    sold_on date,  -- the day it began, if it was captured
    -- Digests of the provider's ids for it, and of its merchant's reference. Two names may share
    -- one, which only brings back a payment that was not asked for.
    names bigint[] NOT NULL
);
CREATE INDEX ON retired_payments USING gin (names) WITH (fastupdate = off);

CREATE FUNCTION digest_of(name text) RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
RETURN ('x' || encode(substr(sha256(convert_to(name, 'UTF8')), 1, 8), 'hex'))::bit(64)::bigint;

-- The retired payments that those names lead to, whatever their connection, since the same payment
-- in two is a finding. Until the transaction ends, no other of that connection, or of any, retires.
CREATE FUNCTION retired_among(of_connection text, wanted text[], most int) RETURNS SETOF bigint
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
        ) meant (ref), LATERAL (
            SELECT id FROM retired_payments WHERE names @> ARRAY[digest_of(ref)] OFFSET 0
        ) p WHERE ref IS NOT NULL LIMIT most;
    END IF;
END $$;

-- Rows that only move to or from the archive are no change to the books.
CREATE FUNCTION is_moving_retired() RETURNS boolean LANGUAGE sql STABLE
RETURN coalesce(current_setting('tallygate.moving_retired', true) = 'on', false);

CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON entries
    EXECUTE FUNCTION refuse_change();
CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON journals
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER only_retired BEFORE DELETE ON entries WHEN (NOT is_moving_retired())
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER only_retired BEFORE DELETE ON journals WHEN (NOT is_moving_retired())
    EXECUTE FUNCTION refuse_change();

CREATE OR REPLACE TRIGGER added AFTER INSERT ON report_rows REFERENCING NEW TABLE AS changed
    WHEN (NOT is_moving_retired()) EXECUTE FUNCTION note_late_rows();
CREATE OR REPLACE TRIGGER removed AFTER DELETE ON report_rows REFERENCING OLD TABLE AS changed
    WHEN (NOT is_moving_retired()) EXECUTE FUNCTION note_late_rows();

-- The services' role may delete nothing from the ledger, so this acts with the owner's rights. It
-- takes only whole payments, all of whose journals are in archived months of the owner's age.
CREATE FUNCTION retire_journals(ids bigint[]) RETURNS TABLE (payment bigint, "table" text, "row" text)
LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    before date := least(
        (SELECT coalesce(date_trunc('month', now() + '1 day' - keep_for), '-infinity') FROM retirement),
        (SELECT coalesce(max(last_day) + 1, '-infinity') FROM closed_months),
        (SELECT coalesce(max(month) + interval '1 month', '-infinity') FROM archive_files)
    );
BEGIN
    IF EXISTS (
        SELECT FROM entries e WHERE payment_id = ANY(ids) AND (
            SELECT effective_on < before FROM journals j
            WHERE (j.merchant, j.id, j.payment_id) = (e.merchant, e.journal_id, e.payment_id)
        ) IS NOT TRUE
    ) THEN
        RAISE EXCEPTION 'only old journals of archived months may leave the ledger'
            USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    RETURN QUERY WITH e AS (
        DELETE FROM entries WHERE payment_id = ANY(ids) RETURNING *
    ), j AS (
        DELETE FROM journals j USING (SELECT DISTINCT merchant, journal_id FROM e) gone
        WHERE (j.merchant, j.id) = (gone.merchant, gone.journal_id) RETURNING j.*
    ) SELECT payment_id, 'entries', row_to_json(e)::text FROM e
      UNION ALL SELECT payment_id, 'journals', row_to_json(j)::text FROM j;
END $$;
REVOKE ALL ON FUNCTION retire_journals FROM PUBLIC;
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION retire_journals SET search_path = %I, pg_temp', current_schema());
END $$;
