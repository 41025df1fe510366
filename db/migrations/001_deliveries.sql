-- Names that providers give are compared as bytes, and lead their indexes: both are much quicker.

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME USING ERRCODE = 'integrity_constraint_violation';
END $$;

-- Whoever changes a connection's payments locks its row here first.
CREATE TABLE connections (
    name text PRIMARY KEY,
    provider text NOT NULL,
    books_from timestamptz,
    epoch bigint NOT NULL DEFAULT 1,          -- stamped on changed payments; each run begins a new one
    checked_epoch bigint NOT NULL DEFAULT 0,  -- a run has compared all changes of earlier epochs
    checked_sources text[] NOT NULL DEFAULT '{}',
    complete_run_at timestamptz,
    polled_until timestamptz
);

-- The settings that deliveries were read under, so that replay reads them the same way.
CREATE TABLE rules (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest bytea NOT NULL UNIQUE,
    body text NOT NULL
);

CREATE TABLE deliveries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    received_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    decided_at timestamptz,
    workflow_due_at timestamptz,  -- when to start, or look after, its workflow; null once that is done
    lease_until timestamptz,
    attempts int NOT NULL DEFAULT 0,
    rules_id int,
    lease text,
    connection text NOT NULL,
    identity text COLLATE "C" NOT NULL,
    origin text NOT NULL,
    state text NOT NULL DEFAULT 'received',
    reason text,
    detail text,
    event_type text,
    payment_ref text COLLATE "C",
    UNIQUE (identity, connection)
);
CREATE INDEX deliveries_unfinished ON deliveries (id) WHERE state IN ('received', 'claimed');
CREATE INDEX deliveries_to_follow_up ON deliveries (workflow_due_at)
    WHERE workflow_due_at IS NOT NULL AND state NOT IN ('received', 'claimed');
CREATE INDEX deliveries_set_aside ON deliveries (state, id)
    WHERE state IN ('duplicate', 'ignored', 'parked', 'dead');
-- A payment's other deliveries are named by its facts.
CREATE INDEX deliveries_without_facts ON deliveries (payment_ref) WHERE state IN ('duplicate', 'dead');

CREATE TABLE delivery_bodies (
    id bigint PRIMARY KEY,
    digest bytea NOT NULL,
    body bytea COMPRESSION lz4 NOT NULL
);

-- Requests that left no delivery: redeliveries, and refusals by their cause.
CREATE TABLE door_counts (
    connection text,
    outcome text,
    count bigint NOT NULL,
    last_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (connection, outcome)
);

CREATE TABLE retry_budget (next_slot timestamptz NOT NULL);
INSERT INTO retry_budget VALUES (now());

-- Calls that are still to be made: fetches, downloads, polls and alerts.
CREATE TABLE errands (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    connection text NOT NULL DEFAULT '',
    account text NOT NULL DEFAULT '',
    target text NOT NULL DEFAULT '',
    payload text,
    delivery_id bigint,  -- parked until this is done
    attempts int NOT NULL DEFAULT 0,
    recurring boolean NOT NULL DEFAULT false,
    due_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON errands (due_at);
CREATE UNIQUE INDEX ON errands (kind, connection) WHERE recurring;

CREATE TABLE audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    actor text NOT NULL,
    action text NOT NULL,
    detail jsonb NOT NULL,
    once text UNIQUE  -- set by actions that may be retried
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit
    EXECUTE FUNCTION refuse_change();
