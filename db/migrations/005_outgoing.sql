-- An event of no merchant, such as a hold on a payment that we never saw, is for the operator alone.
ALTER TABLE outbox ALTER merchant DROP NOT NULL;

CREATE TABLE webhook_endpoints (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    merchant text COLLATE "C" REFERENCES merchants,  -- null for the operator's, which get every event
    url text NOT NULL,
    events text[] NOT NULL,  -- types such as gate.held or refund.*; empty for all
    enabled boolean NOT NULL DEFAULT true,
    secret text NOT NULL,
    old_secret text,
    old_secret_until timestamptz,
    resting_until timestamptz NOT NULL DEFAULT '-infinity',  -- while its server is down or overloaded
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON webhook_endpoints (merchant);

-- One event for one endpoint. No foreign key, which would cost a look-up for each row of a burst.
CREATE TABLE webhook_messages (
    endpoint_id bigint,
    event_id bigint,
    at timestamptz NOT NULL,
    queued_at timestamptz NOT NULL DEFAULT now(),  -- a replay sets it again
    due_at timestamptz NOT NULL DEFAULT now(),
    attempted_at timestamptz,
    attempts int NOT NULL DEFAULT 0,
    state text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'delivered', 'dead')),
    error text,
    topic text NOT NULL,
    merchant text,
    data text NOT NULL,
    PRIMARY KEY (endpoint_id, event_id)
);
CREATE INDEX webhook_messages_due ON webhook_messages (endpoint_id, due_at, event_id)
    WHERE state = 'pending';
CREATE INDEX webhook_messages_by_age ON webhook_messages (state, queued_at);

-- What the last gate event said of each payment that is still held.
CREATE TABLE announced_holds (
    ref text COLLATE "C",
    connection text,
    merchant text,
    overridden_until timestamptz,
    PRIMARY KEY (ref, connection)
);

-- Adds an event for each of these payments whose gate is no longer as last announced.
CREATE FUNCTION announce_gates(refs text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Two transactions that each end one of a payment's two holds would both miss its release.
    PERFORM pg_advisory_xact_lock(hashtext('tallygate gate events'));
    WITH held AS (
        SELECT provider_ref AS ref, connection, min(merchant) AS merchant,
               array_agg(kind ORDER BY kind) AS findings,
               CASE WHEN bool_and(overridden_until IS NOT NULL)
                    THEN min(overridden_until) END AS overridden_until
        FROM holds WHERE provider_ref = ANY(refs) GROUP BY provider_ref, connection
    ), news AS (
        SELECT ref, connection, held.findings, held.overridden_until, p.id AS payment_id,
               coalesce(p.merchant, held.merchant, said.merchant) AS merchant
        FROM held
        FULL JOIN (SELECT * FROM announced_holds WHERE ref = ANY(refs)) said USING (ref, connection)
        LEFT JOIN payments p USING (ref, connection)
        WHERE held.ref IS NULL OR said.ref IS NULL
           OR held.overridden_until IS DISTINCT FROM said.overridden_until
           OR p.id IS NOT NULL AND p.merchant IS DISTINCT FROM said.merchant
    ), forgotten AS (
        DELETE FROM announced_holds said USING news
        WHERE said.ref = news.ref AND said.connection = news.connection AND news.findings IS NULL
    ), remembered AS (
        INSERT INTO announced_holds
        SELECT ref, connection, merchant, overridden_until FROM news WHERE findings IS NOT NULL
        ON CONFLICT (ref, connection) DO UPDATE
        SET merchant = excluded.merchant, overridden_until = excluded.overridden_until
    )
    INSERT INTO outbox (topic, merchant, data)
    SELECT CASE WHEN findings IS NULL THEN 'gate.released'
                WHEN overridden_until IS NULL THEN 'gate.held' ELSE 'gate.overridden' END,
           merchant,
           jsonb_build_object(
               'id', 'pay_' || payment_id, 'provider_ref', ref, 'connection', connection,
               'findings', coalesce(findings, '{}'), 'overridden_until', overridden_until
           )
    FROM news;
END $$;

-- Gates are announced at commit, so that a run which swaps one finding for another announces no
-- release. Only row triggers can wait for that, so each statement's signals become one row here.
CREATE UNLOGGED TABLE gates_to_announce (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    refs text[] NOT NULL
);

CREATE FUNCTION gather_gates() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO gates_to_announce (refs) SELECT array_agg(ref) FROM signalled HAVING count(*) > 0;
    RETURN NULL;
END $$;
CREATE TRIGGER gathered AFTER INSERT ON gate_signals REFERENCING NEW TABLE AS signalled
    EXECUTE FUNCTION gather_gates();

CREATE FUNCTION announce_gathered_gates() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM announce_gates(NEW.refs);
    DELETE FROM gates_to_announce WHERE id = NEW.id;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER announced AFTER INSERT ON gates_to_announce INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION announce_gathered_gates();
