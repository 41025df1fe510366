CREATE TABLE operators (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    role text NOT NULL CHECK (role IN ('viewer', 'operator', 'admin')),
    password text,  -- its scrypt hash; null until they have used their link
    disabled boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    signed_in_at timestamptz
);
CREATE UNIQUE INDEX ON operators (lower(name));

CREATE TABLE operator_links (
    digest bytea PRIMARY KEY,
    operator_id int REFERENCES operators,  -- null on the link that makes the first admin
    expires_at timestamptz NOT NULL
);

CREATE TABLE operator_sessions (
    digest bytea PRIMARY KEY,
    operator_id int NOT NULL REFERENCES operators,
    began_at timestamptz NOT NULL DEFAULT now(),
    seen_at timestamptz NOT NULL DEFAULT now(),
    notice jsonb  -- the outcome of a form, until the next page has shown it
);

CREATE TABLE password_attempts (
    digest bytea PRIMARY KEY,  -- of the name or address: people type passwords into the wrong field
    count int NOT NULL,
    since timestamptz NOT NULL DEFAULT now()
);

-- A btree entry has a size limit, and a provider's text has none.
CREATE INDEX payments_by_reference ON payments ((left(reference, 80) COLLATE "C"))
    WHERE reference IS NOT NULL;
CREATE INDEX findings_gravest
    ON findings (array_position(ARRAY['critical', 'break', 'warn', 'info'], severity), id)
    WHERE state = 'open';
CREATE INDEX findings_largest ON findings ((-abs(coalesce(theirs, 0) - coalesce(ours, 0))), id)
    WHERE state = 'open';
CREATE INDEX findings_holding ON findings (provider_ref, connection, merchant)
    WHERE state = 'open' AND holds;

-- The totals of the open findings, which stand until there is a row in findings_changes.
-- Writers only add rows there, so they never wait for each other or for a reader.
CREATE TABLE findings_totals (at timestamptz NOT NULL, totals jsonb NOT NULL);
INSERT INTO findings_totals VALUES ('-infinity', '{}');
CREATE TABLE findings_changes ();

CREATE FUNCTION note_findings_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO findings_changes SELECT FROM changed LIMIT 1;
    RETURN NULL;
END $$;
CREATE TRIGGER added AFTER INSERT ON findings REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION note_findings_change();
CREATE TRIGGER altered AFTER UPDATE ON findings REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION note_findings_change();

-- How many payments either side knew when a run finished, and how many of them differed.
CREATE TABLE run_matches (
    run_id bigint PRIMARY KEY,
    payments bigint NOT NULL,
    differing bigint NOT NULL
);

CREATE FUNCTION note_run_matches() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    ours bigint := (SELECT reltuples FROM pg_class WHERE oid = 'payments'::regclass);
BEGIN
    -- On a large ledger the planner's estimate stands in, so that a run need not count it.
    IF ours < 100000 THEN
        ours := (SELECT count(*) FROM payments);
    END IF;
    INSERT INTO run_matches
    SELECT NEW.id, ours + count(*) FILTER (WHERE only_theirs), count(*) FROM (
        SELECT bool_or(kind = 'missing_locally') AS only_theirs FROM findings
        WHERE state = 'open' AND severity <> 'info' AND provider_ref IS NOT NULL
        GROUP BY provider_ref, connection
    ) differing ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER finished AFTER UPDATE OF finished_at ON runs
    FOR EACH ROW EXECUTE FUNCTION note_run_matches();

-- Ids rise with time, so a binary search spares the inbox an index on received_at.
CREATE FUNCTION last_delivery_before(moment timestamptz) RETURNS bigint LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    low bigint := 0;
    high bigint := (SELECT coalesce(max(id), 0) FROM deliveries);
    middle bigint;
BEGIN
    IF (SELECT received_at >= moment FROM deliveries ORDER BY id LIMIT 1) THEN
        RETURN 0;
    END IF;
    WHILE low < high LOOP
        middle := (low + high + 1) / 2;
        IF (SELECT received_at < moment FROM deliveries WHERE id >= middle ORDER BY id LIMIT 1) THEN
            low := middle;
        ELSE
            high := middle - 1;
        END IF;
    END LOOP;
    RETURN low;
END $$;
