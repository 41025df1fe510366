-- The services' role alone can remove nothing from the ledger, and nobody but the owner can put
-- anything but the same rows where retired ones were.

ALTER TABLE retirement
    ADD permit_digest bytea,  -- of a secret that takes the encryption key to work out
    ADD last_journal bigint NOT NULL DEFAULT 0,  -- the highest that has ever retired
    ADD undigested int8multirange;  -- payments that retired before digests were kept
UPDATE retirement SET
    last_journal = coalesce((SELECT max(upper(journals)) - 1 FROM retired_files), 0),
    undigested = (SELECT range_agg(int8range(id, id, '[]')) FROM retired_payments);

-- One for each call of retire_journals, and so for each file. Only the owner can write here.
CREATE TABLE retired_digests (digest bytea PRIMARY KEY);

CREATE FUNCTION digest_of_rows(json_rows text[]) RETURNS bytea LANGUAGE sql STABLE RETURN (
    SELECT sha256(convert_to(coalesce(string_agg(r, E'\n' ORDER BY r COLLATE "C"), ''), 'UTF8'))
    FROM unnest(json_rows) r
);

-- The first process that has the encryption key sets it, for good.
CREATE FUNCTION register_permit(digest bytea) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    UPDATE retirement SET permit_digest = digest WHERE permit_digest IS NULL;
END $$;

-- It takes only whole payments, and `others`, which are journals that name no payment. All must be
-- in archived months of the owner's age.
DROP FUNCTION retire_journals;
CREATE FUNCTION retire_journals(ids bigint[], permit bytea, others bigint[] DEFAULT '{}')
RETURNS TABLE (payment bigint, "table" text, "row" text) LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    before date := least(
        (SELECT coalesce(date_trunc('month', now() + '1 day' - keep_for), '-infinity') FROM retirement),
        (SELECT coalesce(max(last_day) + 1, '-infinity') FROM closed_months),
        (SELECT coalesce(max(month) + interval '1 month', '-infinity') FROM archive_files)
    );
BEGIN
    IF (SELECT permit_digest = sha256(permit) FROM retirement) IS NOT TRUE THEN
        RAISE EXCEPTION 'only a holder of the encryption key may retire journals'
            USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    IF EXISTS (
        SELECT FROM entries e
        WHERE (payment_id = ANY(ids) OR payment_id IS NULL AND journal_id = ANY(others)) AND (
            SELECT effective_on < before AND j.payment_id IS NOT DISTINCT FROM e.payment_id
            FROM journals j WHERE (j.merchant, j.id) = (e.merchant, e.journal_id)
        ) IS NOT TRUE
    ) THEN
        RAISE EXCEPTION 'only old journals of archived months may leave the ledger'
            USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    RETURN QUERY WITH e AS (
        DELETE FROM entries WHERE payment_id = ANY(ids) OR payment_id IS NULL AND journal_id = ANY(others)
        RETURNING *, row_to_json(entries)::text AS whole
    ), j AS (
        DELETE FROM journals j USING (SELECT DISTINCT merchant, journal_id FROM e) gone
        WHERE (j.merchant, j.id) = (gone.merchant, gone.journal_id)
        RETURNING j.id, j.payment_id, row_to_json(j)::text AS whole
    ), digested AS (
        INSERT INTO retired_digests SELECT digest_of_rows(ARRAY(SELECT whole FROM j))
                                        || digest_of_rows(ARRAY(SELECT whole FROM e))
        ON CONFLICT DO NOTHING
    ), raised AS (
        UPDATE retirement SET last_journal = greatest(last_journal, (SELECT max(id) FROM j))
    ) SELECT payment_id, 'entries', whole FROM e UNION ALL SELECT payment_id, 'journals', whole FROM j;
END $$;

-- Given all that one call of retire_journals returned, it puts back the rows of `ids` and `others`.
CREATE FUNCTION recall_journals(
    ids bigint[], journal_rows text[], entry_rows text[], others bigint[] DEFAULT '{}'
) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM retired_digests
        WHERE digest = digest_of_rows(journal_rows) || digest_of_rows(entry_rows)
    ) AND (
        cardinality(others) > 0
        OR EXISTS (SELECT FROM retirement, unnest(ids) id WHERE (undigested @> id) IS NOT TRUE)
    ) THEN
        RAISE EXCEPTION 'only the rows that left the ledger may come back'
            USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    INSERT INTO journals SELECT j.* FROM unnest(journal_rows) r,
        json_populate_record(NULL::journals, r::json) j
    WHERE j.payment_id IN (SELECT unnest(ids))
       OR j.payment_id IS NULL AND j.id IN (SELECT unnest(others));
    INSERT INTO entries SELECT e.* FROM unnest(entry_rows) r,
        json_populate_record(NULL::entries, r::json) e
    WHERE e.payment_id IN (SELECT unnest(ids))
       OR e.payment_id IS NULL AND e.journal_id IN (SELECT unnest(others));
END $$;

-- Every other way in adds only at the end. Whoever may delete, as the owner may, is not held to it.
-- These two use no variable, since a query that has one is planned anew for each posting.
CREATE FUNCTION refuse_retired_ids() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT min(id) FROM added) <= (SELECT last_journal FROM retirement)
        AND NOT has_table_privilege('journals', 'DELETE')
    THEN
        RAISE EXCEPTION 'a journal must come after those that have retired'
            USING ERRCODE = 'check_violation';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER after_retired AFTER INSERT ON journals REFERENCING NEW TABLE AS added
    EXECUTE FUNCTION refuse_retired_ids();

CREATE TRIGGER only_onwards AFTER UPDATE OF seq ON accounts FOR EACH ROW WHEN (NEW.seq < OLD.seq)
    EXECUTE FUNCTION refuse_change();

CREATE OR REPLACE FUNCTION refuse_unbalanced() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off AS $$
BEGIN
    IF EXISTS (
        SELECT FROM (
            SELECT merchant, journal_id, sum(amount) AS total
            FROM added GROUP BY journal_id, merchant, currency
        ) e
        WHERE total <> 0
           OR (SELECT true FROM journals j WHERE j.merchant = e.merchant AND j.id = e.journal_id) IS NULL
    ) OR EXISTS (
        SELECT FROM (SELECT account_id, merchant, currency, min(seq) AS seq FROM added GROUP BY 1, 2, 3) e
        WHERE (
            SELECT (a.merchant, a.currency) = (e.merchant, e.currency)
               AND (e.seq > a.seq OR has_table_privilege('entries', 'DELETE'))
            FROM accounts a WHERE a.id = e.account_id
        ) IS NOT TRUE
    ) THEN
        RAISE EXCEPTION 'a journal must balance in each currency, at the end of one merchant''s accounts'
            USING ERRCODE = 'check_violation';
    END IF;
    RETURN NULL;
END $$;

REVOKE ALL ON FUNCTION register_permit, retire_journals, recall_journals FROM PUBLIC;
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{register_permit, retire_journals, recall_journals, refuse_retired_ids,
                            refuse_unbalanced}'::text[] LOOP
        EXECUTE format('ALTER FUNCTION %I SET search_path = %I, pg_temp', name, current_schema());
    END LOOP;
END $$;
