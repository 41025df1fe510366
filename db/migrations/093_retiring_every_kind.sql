-- Payments retire with their orders, splits and resolved findings.

ALTER TABLE retired_payments
    ADD together_with bigint,  -- the first of those that share an order or a transfer group
    ADD orders bigint;  -- a digest of the orders that left with it, as they were stated

-- A 32-bit digest of each delivery's identity. Null where the file must be read to know.
ALTER TABLE retired_files ADD identities int[];
ALTER TABLE retired_files ALTER identities SET STORAGE EXTERNAL;

-- What each file's rows add up to, for the sums and lists that would otherwise read every file.
-- A payment that comes back adds negative totals.
CREATE TABLE retired_totals (
    file_id int NOT NULL REFERENCES retired_files ON DELETE CASCADE,
    total bigint NOT NULL,
    first_at timestamptz,
    last_at timestamptz,
    what text NOT NULL,
    name text,
    detail text,
    ids int8range
);
CREATE INDEX ON retired_totals (file_id);
CREATE INDEX ON retired_totals (what);

INSERT INTO retired_totals
SELECT f.id, t.* FROM retired_files f, LATERAL (
    SELECT count(*), (first_day - 1)::timestamptz, NULL::timestamptz, 'payments', NULL, NULL, payments
    FROM retired_payments p WHERE p.id >= lower(payments) AND p.id < upper(payments) AND file_id = f.id
    UNION ALL SELECT 0, NULL, NULL, 'deliveries', state, NULL,
                     int8range(0, (SELECT last_value + 1 FROM deliveries_id_seq))
              FROM unnest('{applied, duplicate}'::text[]) state
    UNION ALL SELECT 0, NULL, NULL, 'net unknown', NULL, NULL, NULL
) t;

-- No stated balance falls among the rows of one of these sums, so each stands for its rows.
CREATE VIEW retired_net AS
SELECT file_id, connection, name AS net_currency, first_at, last_at AS at, total AS net
FROM retired_totals JOIN retired_files f ON f.id = file_id WHERE what = 'net';

-- A resolved finding stands as it is for as long as this payment is retired.
ALTER TABLE findings ADD retired_with bigint;
CREATE INDEX ON findings (retired_with) WHERE retired_with IS NOT NULL;

-- What the list of disputes says of a payment, as it was when the payment retired.
ALTER TABLE disputes ADD retired_ref text COLLATE "C", ADD retired_merchant text COLLATE "C",
    ADD retired_reference text;

CREATE OR REPLACE FUNCTION note_run_matches() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    ours bigint := (SELECT reltuples FROM pg_class WHERE oid = 'payments'::regclass);
BEGIN
    -- On a large ledger the planner's estimate stands in, so that a run need not count it.
    IF ours < 100000 THEN
        ours := (SELECT count(*) FROM payments);
    END IF;
    ours := ours + (SELECT coalesce(sum(total), 0) FROM retired_totals WHERE what = 'payments');
    INSERT INTO run_matches
    SELECT NEW.id, ours + count(*) FILTER (WHERE only_theirs), count(*) FROM (
        SELECT bool_or(kind = 'missing_locally') AS only_theirs FROM findings
        WHERE state = 'open' AND severity <> 'info' AND provider_ref IS NOT NULL
        GROUP BY provider_ref, connection
    ) differing ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

CREATE INDEX ON transfer_groups (ref);
