-- One file, or one reading of a provider's list.
CREATE TABLE imports (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    connection text NOT NULL,
    source text NOT NULL,
    format text NOT NULL,
    name text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    refs text[],  -- the payments it speaks of, until a run has seen it; null if there are too many
    checked boolean NOT NULL DEFAULT false
);
CREATE INDEX ON imports (connection, source, at);

CREATE TABLE periods (
    connection text NOT NULL,
    source text NOT NULL,
    account text NOT NULL,
    start_at timestamptz NOT NULL,
    end_at timestamptz NOT NULL,
    batch bigint,
    complete boolean NOT NULL
);
CREATE INDEX ON periods (connection, source);

CREATE TYPE report_row AS (
    key text COLLATE "C",
    kind text,
    label text,
    at timestamptz,
    account text,
    payment_ref text COLLATE "C",
    movement_ref text,
    merchant_reference text,
    method text,
    currency text,
    amount bigint,
    net_currency text,
    gross bigint,
    fee bigint,
    net bigint,
    rate text,
    payout_ref text
);

CREATE TABLE report_rows (
    at timestamptz NOT NULL,
    import_id int,  -- null where an event or an operator gave the row: that is no evidence
    source text NOT NULL,
    connection text NOT NULL,
    payment_ref text COLLATE "C",
    kind text NOT NULL,
    currency text,
    amount bigint,
    gross bigint,
    fee bigint,
    net bigint,
    net_currency text,
    rate text,
    key text COLLATE "C" NOT NULL,
    label text NOT NULL,
    account text NOT NULL,
    movement_ref text,
    merchant_reference text,
    method text,
    payout_ref text,
    PRIMARY KEY (key, connection, source)
);
-- A row whose key begins with its payment's id is found by that, which saves it an index entry.
CREATE INDEX report_rows_by_payment ON report_rows (payment_ref)
    WHERE starts_with(key, payment_ref || ':') IS NOT TRUE;
CREATE FUNCTION rows_of_payment(of_connection text, ref text) RETURNS SETOF report_rows
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM report_rows
    WHERE key >= ref || ':' AND key < ref || ';' AND payment_ref = ref AND connection = of_connection
    UNION ALL
    SELECT * FROM report_rows
    WHERE payment_ref = ref AND starts_with(key, payment_ref || ':') IS NOT TRUE
      AND connection = of_connection
$$;
CREATE INDEX report_rows_payouts ON report_rows (movement_ref) WHERE kind = 'payout';

-- Payouts that their rows do not add up to, as the latest file that listed them had it.
CREATE TABLE payout_gaps (
    connection text,
    payout_ref text,
    currency text,
    difference bigint NOT NULL,
    PRIMARY KEY (connection, payout_ref, currency)
);

CREATE TABLE backfills (
    connection text,
    account text,
    start_at timestamptz,
    end_at timestamptz NOT NULL,
    cursor text,
    finished boolean NOT NULL DEFAULT false,
    PRIMARY KEY (connection, account, start_at)
);

CREATE TABLE runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    workflow_run text NOT NULL UNIQUE,
    started_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz,
    verdict text,
    sources jsonb NOT NULL DEFAULT '[]',
    sweeps jsonb NOT NULL DEFAULT '{}'
);

-- Payments that did not wholly agree at the last run. The next one looks at these again.
CREATE TABLE watched (
    ref text COLLATE "C",
    connection text,
    settled boolean NOT NULL,
    PRIMARY KEY (ref, connection)
);

CREATE TABLE findings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    connection text NOT NULL,
    subject text COLLATE "C" NOT NULL,  -- the payment's id, or what else the finding is about
    kind text NOT NULL,
    provider_ref text COLLATE "C",
    merchant text COLLATE "C",
    merchant_reference text,
    severity text NOT NULL,
    holds boolean NOT NULL,
    currency text,
    ours bigint,
    theirs bigint,
    direction text,
    detail text NOT NULL,
    healable boolean NOT NULL,
    version int NOT NULL DEFAULT 1,  -- rises when the compared values change
    state text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'resolved', 'closed')),
    first_seen timestamptz NOT NULL DEFAULT clock_timestamp(),
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    closed_at timestamptz,
    resolved_by text,
    note text,
    alerted boolean NOT NULL DEFAULT false
);
CREATE UNIQUE INDEX findings_live ON findings (subject, connection, kind) WHERE state <> 'closed';
CREATE INDEX ON findings (state, id);
CREATE INDEX ON findings (provider_ref);

CREATE TABLE overrides (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    request text NOT NULL UNIQUE,
    approver text NOT NULL,
    reason text NOT NULL,
    payments text[] NOT NULL,
    filed_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON overrides (expires_at);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON overrides
    EXECUTE FUNCTION refuse_change();

CREATE TABLE override_findings (
    finding_id bigint REFERENCES findings,
    version int,
    override_id bigint REFERENCES overrides,
    PRIMARY KEY (finding_id, version, override_id)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON override_findings
    EXECUTE FUNCTION refuse_change();

-- An override lapses by the clock alone: nothing has to run for the hold to bind again.
CREATE VIEW holds AS
SELECT f.*, (
    SELECT max(o.expires_at) FROM override_findings c JOIN overrides o ON o.id = c.override_id
    WHERE c.finding_id = f.id AND c.version = f.version AND o.expires_at > statement_timestamp()
) AS overridden_until
FROM findings f WHERE f.state = 'open' AND f.holds;

-- Payments whose holds have changed, and whose gate workflow is still to be told.
CREATE TABLE gate_signals (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    connection text NOT NULL,
    ref text NOT NULL
);
