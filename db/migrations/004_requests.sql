-- Payments, refunds, captures, cancels and reversals that we ask of a provider.
CREATE TABLE requests (
    id text COLLATE "C" PRIMARY KEY,
    number bigint GENERATED ALWAYS AS IDENTITY,
    kind text NOT NULL,
    merchant text COLLATE "C" NOT NULL,
    connection text NOT NULL,
    amount bigint NOT NULL,
    currency text NOT NULL,
    state text NOT NULL DEFAULT 'received',
    parent text COLLATE "C",
    payment_ref text COLLATE "C",
    provider_ref text COLLATE "C",
    account text NOT NULL,
    payment_method text,
    customer_ref text,
    return_url text,
    captured_before bigint NOT NULL,
    expires_at timestamptz,
    code text,
    action jsonb,
    call text[],
    first_sent_at timestamptz,
    call_deadline timestamptz,
    replayable boolean NOT NULL DEFAULT true,
    inquired_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    changed_at timestamptz NOT NULL DEFAULT now(),
    priority int NOT NULL,
    -- Hashes, since a caller may have put anything in either. They are kept for good.
    idempotency_key bytea,
    fingerprint bytea,
    due_at timestamptz DEFAULT now(),  -- when to start or wake its workflow; null once that is done
    admitted_until timestamptz,        -- it has a place among the connection's calls
    UNIQUE (idempotency_key, merchant)
);
CREATE INDEX ON requests (merchant, number) WHERE kind = 'payment';
CREATE INDEX ON requests (number) WHERE kind = 'payment';
CREATE INDEX ON requests (payment_ref) WHERE payment_ref IS NOT NULL;
CREATE INDEX ON requests (provider_ref) WHERE provider_ref IS NOT NULL;
CREATE INDEX ON requests (parent) WHERE parent IS NOT NULL;
CREATE INDEX requests_waiting ON requests (connection, priority DESC, number) WHERE state = 'received';
CREATE INDEX requests_expiring ON requests (expires_at) WHERE state = 'received';
CREATE INDEX requests_under_way ON requests (due_at) WHERE state <> 'received' AND due_at IS NOT NULL;
CREATE INDEX requests_admitted ON requests (connection) WHERE admitted_until IS NOT NULL;
CREATE INDEX requests_owing ON requests (merchant)
    WHERE kind = 'refund' AND state IN ('received', 'submitted', 'unknown');

-- Every call, committed with its key before it is made.
CREATE TABLE attempts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    request text COLLATE "C" NOT NULL REFERENCES requests,
    connection text NOT NULL,
    key text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    outcome text,
    code text
);
CREATE INDEX ON attempts (request);
CREATE INDEX ON attempts (connection, finished_at);

-- Each connection's circuit breaker and rate limit, shared by all workers.
CREATE TABLE breakers (
    connection text PRIMARY KEY,
    next_slot timestamptz NOT NULL DEFAULT now(),
    opened_at timestamptz,
    open_until timestamptz,  -- null while closed; once it passes, one call may probe
    closed_at timestamptz NOT NULL DEFAULT '-infinity'
);
