-- Every movement on a balance account, as its webhooks add up. Those of a payment are its legs.
CREATE TABLE transfers (
    sequence int NOT NULL,
    cost bigint NOT NULL,  -- of a fee leg: what we booked as a fee, and no report has booked too
    id text COLLATE "C",
    connection text,
    payment_ref text COLLATE "C",
    movement text NOT NULL,
    currency text NOT NULL,
    body text NOT NULL,  -- JSON; read and written whole
    PRIMARY KEY (id, connection)
) WITH (fillfactor = 85);
CREATE INDEX ON transfers (payment_ref);
CREATE INDEX transfers_costs ON transfers (connection) WHERE cost <> 0;

-- Legs that were stated for one payment. The latest for a movement stands.
CREATE TABLE split_expectations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    recorded_at timestamptz NOT NULL DEFAULT now(),
    connection text NOT NULL,
    subject text COLLATE "C" NOT NULL,  -- the provider's id for the payment, or our request's
    movement text NOT NULL,             -- empty for the payment as a whole
    source text NOT NULL,
    currency text NOT NULL,
    parts text NOT NULL
);
CREATE INDEX ON split_expectations (subject);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON split_expectations
    EXECUTE FUNCTION refuse_change();

-- One verdict for each capture, refund and chargeback, with both of its sides.
CREATE TABLE splits (
    id bigint GENERATED ALWAYS AS IDENTITY,
    at bigint NOT NULL,  -- Unix seconds, at the provider
    amount bigint,       -- null while only its legs are known
    expectation_id bigint,
    ours bigint,
    theirs bigint,
    ref text COLLATE "C",
    connection text,
    step text,
    movement text COLLATE "C",
    merchant text COLLATE "C",
    state text NOT NULL,
    currency text NOT NULL,
    booked_currency text NOT NULL,
    source text,
    detail text NOT NULL,
    expected text NOT NULL,  -- this and booked are JSON
    booked text NOT NULL,
    PRIMARY KEY (ref, connection, step, movement)
) WITH (fillfactor = 85);
CREATE INDEX ON splits (id);
CREATE INDEX splits_unproven ON splits (state, id) WHERE state <> 'verified';
CREATE INDEX splits_proven ON splits (at) WHERE state = 'verified';

-- What the provider last said of each balance account.
CREATE TABLE balance_accounts (
    connection text,
    account text,
    listed_until timestamptz,
    refusal text,
    differences jsonb NOT NULL,  -- [currency, ours, theirs] wherever the two differ
    PRIMARY KEY (connection, account)
);

-- Runs asked for over HTTP, where Temporal is out of reach.
CREATE TABLE run_requests (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    asked_at timestamptz NOT NULL DEFAULT now(),
    run_id bigint REFERENCES runs
);
CREATE INDEX run_requests_waiting ON run_requests (id) WHERE run_id IS NULL;
