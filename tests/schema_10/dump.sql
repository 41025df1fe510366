-- pg_dump of a database that commit 3c8e6c5 wrote, from simulated traffic. Never edit it.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE TYPE public.report_row AS (
	key text COLLATE pg_catalog."C",
	kind text,
	label text,
	at timestamp with time zone,
	account text,
	payment_ref text COLLATE pg_catalog."C",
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
CREATE FUNCTION public.announce_gates(refs text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION public.announce_gathered_gates() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce_gates(NEW.refs);
    DELETE FROM gates_to_announce WHERE id = NEW.id;
    RETURN NULL;
END $$;
CREATE FUNCTION public.gather_gates() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO gates_to_announce (refs) SELECT array_agg(ref) FROM signalled HAVING count(*) > 0;
    RETURN NULL;
END $$;
CREATE FUNCTION public.last_delivery_before(moment timestamp with time zone) RETURNS bigint
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE FUNCTION public.note_findings_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO findings_changes SELECT FROM changed LIMIT 1;
    RETURN NULL;
END $$;
CREATE FUNCTION public.note_run_matches() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION public.refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME USING ERRCODE = 'integrity_constraint_violation';
END $$;
CREATE FUNCTION public.refuse_unbalanced() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF EXISTS (
        SELECT FROM (
            SELECT merchant, journal_id, sum(amount) AS total
            FROM added GROUP BY journal_id, merchant, currency
        ) e
        WHERE total <> 0
           OR (SELECT true FROM journals j WHERE j.merchant = e.merchant AND j.id = e.journal_id) IS NULL
    ) OR EXISTS (
        SELECT FROM (SELECT DISTINCT account_id, merchant, currency FROM added) e
        WHERE (merchant, currency) IS DISTINCT FROM (
            SELECT (a.merchant, a.currency) FROM accounts a WHERE a.id = e.account_id
        )
    ) THEN
        RAISE EXCEPTION 'a journal must balance in each currency, within one merchant''s accounts'
            USING ERRCODE = 'check_violation';
    END IF;
    RETURN NULL;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.report_rows (
    at timestamp with time zone NOT NULL,
    import_id integer,
    source text NOT NULL,
    connection text NOT NULL,
    payment_ref text COLLATE pg_catalog."C",
    kind text NOT NULL,
    currency text,
    amount bigint,
    gross bigint,
    fee bigint,
    net bigint,
    net_currency text,
    rate text,
    key text NOT NULL COLLATE pg_catalog."C",
    label text NOT NULL,
    account text NOT NULL,
    movement_ref text,
    merchant_reference text,
    method text,
    payout_ref text
);
CREATE FUNCTION public.rows_of_payment(of_connection text, ref text) RETURNS SETOF public.report_rows
    LANGUAGE sql STABLE PARALLEL SAFE
    AS $$
    SELECT * FROM report_rows
    WHERE key >= ref || ':' AND key < ref || ';' AND payment_ref = ref AND connection = of_connection
    UNION ALL
    SELECT * FROM report_rows
    WHERE payment_ref = ref AND starts_with(key, payment_ref || ':') IS NOT TRUE
      AND connection = of_connection
$$;
CREATE TABLE public.accounts (
    id integer NOT NULL,
    merchant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    scope text NOT NULL,
    currency text NOT NULL,
    seq bigint DEFAULT 0 NOT NULL,
    hash bytea NOT NULL,
    balance numeric DEFAULT 0 NOT NULL
)
WITH (fillfactor='50');
ALTER TABLE public.accounts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.accounts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.aliases (
    alias text NOT NULL COLLATE pg_catalog."C",
    connection text NOT NULL,
    ref text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.announced_holds (
    ref text NOT NULL COLLATE pg_catalog."C",
    connection text NOT NULL,
    merchant text,
    overridden_until timestamp with time zone
);
CREATE TABLE public.api_keys (
    id integer NOT NULL,
    digest bytea NOT NULL,
    role text NOT NULL,
    merchant text COLLATE pg_catalog."C",
    per_second integer NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    revoked_at timestamp with time zone
);
ALTER TABLE public.api_keys ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.api_keys_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.approvals (
    id bigint NOT NULL,
    action text NOT NULL,
    merchant text NOT NULL COLLATE pg_catalog."C",
    detail jsonb NOT NULL,
    requested_by text NOT NULL,
    requested_at timestamp with time zone DEFAULT now() NOT NULL,
    approved_by text,
    approved_at timestamp with time zone,
    CONSTRAINT approvals_check CHECK ((lower(approved_by) <> lower(requested_by)))
);
ALTER TABLE public.approvals ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.approvals_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.attempts (
    id bigint NOT NULL,
    request text NOT NULL COLLATE pg_catalog."C",
    connection text NOT NULL,
    key text NOT NULL,
    started_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    finished_at timestamp with time zone,
    outcome text,
    code text
);
ALTER TABLE public.attempts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.attempts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.audit (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    detail jsonb NOT NULL,
    once text
);
ALTER TABLE public.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.backfills (
    connection text NOT NULL,
    account text NOT NULL,
    start_at timestamp with time zone NOT NULL,
    end_at timestamp with time zone NOT NULL,
    cursor text,
    finished boolean DEFAULT false NOT NULL
);
CREATE TABLE public.balance_accounts (
    connection text NOT NULL,
    account text NOT NULL,
    listed_until timestamp with time zone,
    refusal text,
    differences jsonb NOT NULL
);
CREATE TABLE public.bank_lines (
    id bigint NOT NULL,
    entry_amount bigint NOT NULL,
    amount bigint NOT NULL,
    statement_id integer NOT NULL,
    entry integer NOT NULL,
    booked_on date NOT NULL,
    is_return boolean NOT NULL,
    currency text NOT NULL,
    reference text NOT NULL,
    bank_reference text NOT NULL,
    code text NOT NULL,
    party text NOT NULL,
    text text NOT NULL,
    connection text,
    payout text COLLATE pg_catalog."C",
    decided_by text,
    note text
);
ALTER TABLE public.bank_lines ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.bank_lines_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.bank_rules (
    id integer NOT NULL,
    code text,
    party text,
    text text,
    direction text,
    note text NOT NULL,
    made_by text NOT NULL,
    CONSTRAINT bank_rules_check CHECK ((num_nonnulls(code, party, text) > 0)),
    CONSTRAINT bank_rules_direction_check CHECK ((direction = ANY (ARRAY['credit'::text, 'debit'::text])))
);
ALTER TABLE public.bank_rules ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.bank_rules_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.bank_statements (
    id integer NOT NULL,
    account text NOT NULL,
    format text NOT NULL,
    file text NOT NULL,
    first_day date,
    last_day date,
    said jsonb NOT NULL,
    imported_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.bank_statements ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.bank_statements_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.bank_statuses (
    id bigint NOT NULL,
    reference text NOT NULL,
    outcome text NOT NULL,
    code text NOT NULL,
    reason text NOT NULL,
    applied boolean DEFAULT false NOT NULL
);
ALTER TABLE public.bank_statuses ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.bank_statuses_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.breakers (
    connection text NOT NULL,
    next_slot timestamp with time zone DEFAULT now() NOT NULL,
    opened_at timestamp with time zone,
    open_until timestamp with time zone,
    closed_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL
);
CREATE TABLE public.closed_months (
    last_day date NOT NULL,
    closed_at timestamp with time zone DEFAULT now() NOT NULL,
    closed_by text NOT NULL,
    report jsonb NOT NULL
);
CREATE TABLE public.connections (
    name text NOT NULL,
    provider text NOT NULL,
    books_from timestamp with time zone,
    epoch bigint DEFAULT 1 NOT NULL,
    checked_epoch bigint DEFAULT 0 NOT NULL,
    checked_sources text[] DEFAULT '{}'::text[] NOT NULL,
    complete_run_at timestamp with time zone,
    polled_until timestamp with time zone
);
CREATE TABLE public.deliveries (
    id bigint NOT NULL,
    received_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    decided_at timestamp with time zone,
    workflow_due_at timestamp with time zone,
    lease_until timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    rules_id integer,
    lease text,
    connection text NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    origin text NOT NULL,
    state text DEFAULT 'received'::text NOT NULL,
    reason text,
    detail text,
    event_type text,
    payment_ref text COLLATE pg_catalog."C"
);
ALTER TABLE public.deliveries ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.deliveries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.delivery_bodies (
    id bigint NOT NULL,
    digest bytea NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE ONLY public.delivery_bodies ALTER COLUMN body SET COMPRESSION lz4;
CREATE TABLE public.delivery_tallies (
    connection text NOT NULL,
    received bigint NOT NULL,
    duplicate bigint NOT NULL,
    ignored bigint NOT NULL
);
CREATE TABLE public.door_counts (
    connection text NOT NULL,
    outcome text NOT NULL,
    count bigint NOT NULL,
    last_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.entries (
    seq bigint NOT NULL,
    journal_id bigint NOT NULL,
    payment_id bigint,
    amount bigint NOT NULL,
    account_id integer NOT NULL,
    merchant text NOT NULL COLLATE pg_catalog."C",
    currency text NOT NULL,
    line text NOT NULL,
    hash bytea NOT NULL
);
CREATE TABLE public.errands (
    id bigint NOT NULL,
    kind text NOT NULL,
    connection text DEFAULT ''::text NOT NULL,
    account text DEFAULT ''::text NOT NULL,
    target text DEFAULT ''::text NOT NULL,
    payload text,
    delivery_id bigint,
    attempts integer DEFAULT 0 NOT NULL,
    recurring boolean DEFAULT false NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.errands ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.errands_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.findings (
    id bigint NOT NULL,
    connection text NOT NULL,
    subject text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    provider_ref text COLLATE pg_catalog."C",
    merchant text COLLATE pg_catalog."C",
    merchant_reference text,
    severity text NOT NULL,
    holds boolean NOT NULL,
    currency text,
    ours bigint,
    theirs bigint,
    direction text,
    detail text NOT NULL,
    healable boolean NOT NULL,
    version integer DEFAULT 1 NOT NULL,
    state text DEFAULT 'open'::text NOT NULL,
    first_seen timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    changed_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    closed_at timestamp with time zone,
    resolved_by text,
    note text,
    alerted boolean DEFAULT false NOT NULL,
    CONSTRAINT findings_state_check CHECK ((state = ANY (ARRAY['open'::text, 'resolved'::text, 'closed'::text])))
);
CREATE TABLE public.findings_changes (
);
ALTER TABLE public.findings ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.findings_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.findings_totals (
    at timestamp with time zone NOT NULL,
    totals jsonb NOT NULL
);
CREATE TABLE public.gate_signals (
    id bigint NOT NULL,
    connection text NOT NULL,
    ref text NOT NULL
);
ALTER TABLE public.gate_signals ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.gate_signals_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE UNLOGGED TABLE public.gates_to_announce (
    id bigint NOT NULL,
    refs text[] NOT NULL
);
ALTER TABLE public.gates_to_announce ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.gates_to_announce_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.handed_over (
    payment_id bigint NOT NULL
);
CREATE TABLE public.override_findings (
    finding_id bigint NOT NULL,
    version integer NOT NULL,
    override_id bigint NOT NULL
);
CREATE TABLE public.overrides (
    id bigint NOT NULL,
    request text NOT NULL,
    approver text NOT NULL,
    reason text NOT NULL,
    payments text[] NOT NULL,
    filed_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE VIEW public.holds AS
 SELECT f.id,
    f.connection,
    f.subject,
    f.kind,
    f.provider_ref,
    f.merchant,
    f.merchant_reference,
    f.severity,
    f.holds,
    f.currency,
    f.ours,
    f.theirs,
    f.direction,
    f.detail,
    f.healable,
    f.version,
    f.state,
    f.first_seen,
    f.changed_at,
    f.closed_at,
    f.resolved_by,
    f.note,
    f.alerted,
    ( SELECT max(o.expires_at) AS max
           FROM (public.override_findings c
             JOIN public.overrides o ON ((o.id = c.override_id)))
          WHERE ((c.finding_id = f.id) AND (c.version = f.version) AND (o.expires_at > statement_timestamp()))) AS overridden_until
   FROM public.findings f
  WHERE ((f.state = 'open'::text) AND f.holds);
CREATE TABLE public.imports (
    id integer NOT NULL,
    connection text NOT NULL,
    source text NOT NULL,
    format text NOT NULL,
    name text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    refs text[],
    checked boolean DEFAULT false NOT NULL
);
ALTER TABLE public.imports ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.imports_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE SEQUENCE public.journal_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.journals (
    id bigint NOT NULL,
    payment_id bigint,
    delivery_id bigint,
    posted_at timestamp with time zone DEFAULT now() NOT NULL,
    effective_on date NOT NULL,
    merchant text NOT NULL COLLATE pg_catalog."C",
    memo text NOT NULL
);
CREATE TABLE public.merchant_terms (
    id integer NOT NULL,
    merchant text NOT NULL COLLATE pg_catalog."C",
    valid_from timestamp with time zone NOT NULL,
    terms jsonb NOT NULL
);
ALTER TABLE public.merchant_terms ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.merchant_terms_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.merchants (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    paid_by text DEFAULT 'provider'::text NOT NULL,
    paid_from date,
    timezone text DEFAULT 'UTC'::text NOT NULL,
    cutoff time without time zone DEFAULT '00:00:00'::time without time zone NOT NULL,
    payout_currency text,
    priority integer DEFAULT 0 NOT NULL,
    negative_limit jsonb DEFAULT '{}'::jsonb NOT NULL,
    CONSTRAINT merchants_check CHECK (((paid_by = 'provider'::text) OR (paid_from IS NOT NULL))),
    CONSTRAINT merchants_paid_by_check CHECK ((paid_by = ANY (ARRAY['provider'::text, 'us'::text])))
);
CREATE TABLE public.migrations (
    number integer NOT NULL,
    at timestamp with time zone DEFAULT now()
);
CREATE TABLE public.operator_links (
    digest bytea NOT NULL,
    operator_id integer,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.operator_sessions (
    digest bytea NOT NULL,
    operator_id integer NOT NULL,
    began_at timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL,
    notice jsonb
);
CREATE TABLE public.operators (
    id integer NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    password text,
    disabled boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    signed_in_at timestamp with time zone,
    CONSTRAINT operators_role_check CHECK ((role = ANY (ARRAY['viewer'::text, 'operator'::text, 'admin'::text])))
);
ALTER TABLE public.operators ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.operators_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.outbox (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    topic text NOT NULL,
    merchant text,
    data text NOT NULL
);
ALTER TABLE public.outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE public.overrides ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.overrides_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.password_attempts (
    digest bytea NOT NULL,
    count integer NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.payments (
    id bigint NOT NULL,
    epoch bigint NOT NULL,
    credited_epoch bigint NOT NULL,
    began_at bigint NOT NULL,
    authorized bigint NOT NULL,
    captured bigint NOT NULL,
    refunded bigint NOT NULL,
    disputed bigint NOT NULL,
    excess_captured bigint NOT NULL,
    excess_refunded bigint NOT NULL,
    before_books bigint NOT NULL,
    fee bigint NOT NULL,
    reserve bigint NOT NULL,
    provider_pays boolean NOT NULL,
    troubled boolean NOT NULL,
    ref text NOT NULL COLLATE pg_catalog."C",
    connection text NOT NULL,
    currency text NOT NULL,
    status text NOT NULL,
    merchant text NOT NULL COLLATE pg_catalog."C",
    account text NOT NULL,
    lapses_at bigint,
    reserve_until bigint,
    terms_id integer,
    reference text,
    method text,
    provisional_aliases text,
    facts text NOT NULL
)
WITH (fillfactor='85');
ALTER TABLE public.payments ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.payments_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.payout_accounts (
    merchant text NOT NULL COLLATE pg_catalog."C",
    account jsonb NOT NULL,
    approval_id bigint NOT NULL
);
CREATE TABLE public.payout_gaps (
    connection text NOT NULL,
    payout_ref text NOT NULL,
    currency text NOT NULL,
    difference bigint NOT NULL
);
CREATE TABLE public.payouts (
    id bigint NOT NULL,
    end_to_end_id text NOT NULL COLLATE pg_catalog."C",
    settlement_id bigint NOT NULL,
    merchant text NOT NULL COLLATE pg_catalog."C",
    amount bigint NOT NULL,
    currency text NOT NULL,
    owed bigint NOT NULL,
    owed_currency text NOT NULL,
    rate numeric,
    approval_id bigint NOT NULL,
    instruction bytea NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    reason text,
    to_send boolean DEFAULT true NOT NULL,
    sends integer DEFAULT 0 NOT NULL,
    surplus boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    sent_at timestamp with time zone,
    paid_on date,
    returned_on date,
    CONSTRAINT payouts_amount_check CHECK ((amount > 0)),
    CONSTRAINT payouts_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'sent'::text, 'sent_unknown'::text, 'paid'::text, 'failed'::text, 'returned'::text])))
);
ALTER TABLE public.payouts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.payouts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.periods (
    connection text NOT NULL,
    source text NOT NULL,
    account text NOT NULL,
    start_at timestamp with time zone NOT NULL,
    end_at timestamp with time zone NOT NULL,
    batch bigint,
    complete boolean NOT NULL
);
CREATE TABLE public.rates (
    day date NOT NULL,
    currency text NOT NULL,
    payout_currency text NOT NULL,
    rate numeric NOT NULL,
    CONSTRAINT rates_rate_check CHECK ((rate > (0)::numeric))
);
CREATE TABLE public.requests (
    id text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    kind text NOT NULL,
    merchant text NOT NULL COLLATE pg_catalog."C",
    connection text NOT NULL,
    amount bigint NOT NULL,
    currency text NOT NULL,
    state text DEFAULT 'received'::text NOT NULL,
    parent text COLLATE pg_catalog."C",
    payment_ref text COLLATE pg_catalog."C",
    provider_ref text COLLATE pg_catalog."C",
    account text NOT NULL,
    payment_method text,
    customer_ref text,
    return_url text,
    captured_before bigint NOT NULL,
    expires_at timestamp with time zone,
    code text,
    action jsonb,
    call text[],
    first_sent_at timestamp with time zone,
    call_deadline timestamp with time zone,
    replayable boolean DEFAULT true NOT NULL,
    inquired_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    priority integer NOT NULL,
    idempotency_key bytea,
    fingerprint bytea,
    due_at timestamp with time zone DEFAULT now(),
    admitted_until timestamp with time zone
);
ALTER TABLE public.requests ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.requests_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.retry_budget (
    next_slot timestamp with time zone NOT NULL
);
CREATE TABLE public.routes (
    route text NOT NULL,
    merchant text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.rules (
    id integer NOT NULL,
    digest bytea NOT NULL,
    body text NOT NULL
);
ALTER TABLE public.rules ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.rules_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.run_matches (
    run_id bigint NOT NULL,
    payments bigint NOT NULL,
    differing bigint NOT NULL
);
CREATE TABLE public.run_requests (
    id bigint NOT NULL,
    asked_at timestamp with time zone DEFAULT now() NOT NULL,
    run_id bigint
);
ALTER TABLE public.run_requests ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.run_requests_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.runs (
    id bigint NOT NULL,
    workflow_run text NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    verdict text,
    sources jsonb DEFAULT '[]'::jsonb NOT NULL,
    sweeps jsonb DEFAULT '{}'::jsonb NOT NULL
);
ALTER TABLE public.runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.settlement_days (
    merchant text NOT NULL COLLATE pg_catalog."C",
    settled_through date NOT NULL,
    look_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.settlement_lines (
    id bigint NOT NULL,
    settlement_id bigint NOT NULL,
    payment_id bigint,
    amount bigint NOT NULL,
    kind text NOT NULL,
    reason text
);
ALTER TABLE public.settlement_lines ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.settlement_lines_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.settlement_review (
    due_at timestamp with time zone NOT NULL
);
CREATE TABLE public.settlements (
    id bigint NOT NULL,
    merchant text NOT NULL COLLATE pg_catalog."C",
    currency text NOT NULL,
    day date NOT NULL,
    account_id integer NOT NULL,
    from_seq bigint NOT NULL,
    to_seq bigint NOT NULL,
    gross bigint DEFAULT 0 NOT NULL,
    refunds bigint DEFAULT 0 NOT NULL,
    disputes bigint DEFAULT 0 NOT NULL,
    fees bigint DEFAULT 0 NOT NULL,
    reserve bigint DEFAULT 0 NOT NULL,
    other bigint DEFAULT 0 NOT NULL,
    before_start bigint DEFAULT 0 NOT NULL,
    withheld bigint DEFAULT 0 NOT NULL,
    released bigint DEFAULT 0 NOT NULL,
    brought_forward bigint DEFAULT 0 NOT NULL,
    carried_forward bigint DEFAULT 0 NOT NULL,
    net bigint GENERATED ALWAYS AS (((((((((((gross + refunds) + disputes) + fees) + reserve) + other) + before_start) + withheld) + released) + brought_forward) + carried_forward)) STORED,
    state text DEFAULT 'due'::text NOT NULL,
    waiting_for text,
    cut_at timestamp with time zone DEFAULT now() NOT NULL,
    workflow_due_at timestamp with time zone,
    CONSTRAINT settlements_check CHECK ((to_seq >= from_seq)),
    CONSTRAINT settlements_state_check CHECK ((state = ANY (ARRAY['nothing_due'::text, 'due'::text, 'instructed'::text, 'needs_release'::text])))
);
ALTER TABLE public.settlements ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.settlements_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.split_expectations (
    id bigint NOT NULL,
    recorded_at timestamp with time zone DEFAULT now() NOT NULL,
    connection text NOT NULL,
    subject text NOT NULL COLLATE pg_catalog."C",
    movement text NOT NULL,
    source text NOT NULL,
    currency text NOT NULL,
    parts text NOT NULL
);
ALTER TABLE public.split_expectations ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.split_expectations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.splits (
    id bigint NOT NULL,
    at bigint NOT NULL,
    amount bigint,
    expectation_id bigint,
    ours bigint,
    theirs bigint,
    ref text NOT NULL COLLATE pg_catalog."C",
    connection text NOT NULL,
    step text NOT NULL,
    movement text NOT NULL COLLATE pg_catalog."C",
    merchant text COLLATE pg_catalog."C",
    state text NOT NULL,
    currency text NOT NULL,
    booked_currency text NOT NULL,
    source text,
    detail text NOT NULL,
    expected text NOT NULL,
    booked text NOT NULL
)
WITH (fillfactor='85');
ALTER TABLE public.splits ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.splits_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tally_mark (
    counted_through bigint NOT NULL,
    seen bigint NOT NULL,
    seen_by xid8 NOT NULL
);
CREATE TABLE public.transfers (
    sequence integer NOT NULL,
    cost bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    connection text NOT NULL,
    payment_ref text COLLATE pg_catalog."C",
    movement text NOT NULL,
    currency text NOT NULL,
    body text NOT NULL
)
WITH (fillfactor='85');
CREATE TABLE public.watched (
    ref text NOT NULL COLLATE pg_catalog."C",
    connection text NOT NULL,
    settled boolean NOT NULL
);
CREATE TABLE public.webhook_endpoints (
    id bigint NOT NULL,
    merchant text COLLATE pg_catalog."C",
    url text NOT NULL,
    events text[] NOT NULL,
    enabled boolean DEFAULT true NOT NULL,
    secret text NOT NULL,
    old_secret text,
    old_secret_until timestamp with time zone,
    resting_until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.webhook_endpoints ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.webhook_endpoints_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.webhook_messages (
    endpoint_id bigint NOT NULL,
    event_id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    queued_at timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    attempted_at timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    error text,
    topic text NOT NULL,
    merchant text,
    data text NOT NULL,
    CONSTRAINT webhook_messages_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'delivered'::text, 'dead'::text])))
);
CREATE TABLE public.withheld (
    account_id integer NOT NULL,
    payment_id bigint NOT NULL,
    amount bigint NOT NULL,
    reason text,
    CONSTRAINT withheld_amount_check CHECK ((amount >= 0))
);
INSERT INTO public.accounts OVERRIDING SYSTEM VALUE VALUES
	(1, 'seller', 'fee_revenue', '', 'USD', 1, '\x5f14866e4f385360ec34126137ad1228511002c31ca8f1305239c0345a88a0b9', -250),
	(2, 'seller', 'merchant_payable', '', 'USD', 3, '\x26f534a7f74ab5a4230639e7f00fa9f0b5f4cea08a8a4e1e90f2ff67aadb7b50', -7750),
	(3, 'seller', 'processor_receivable', 'us', 'USD', 2, '\x06b085ea2441c1ca7f26109c2ddcef981c52de33acecac55b1ca0a2586bfcdca', 8000),
	(9, 'default', 'bank', '', 'EUR', 1, '\x1f2597ed6e8bdf66bfc3912b92e217736b10677233171b9cb0e249a235fa595b', -900),
	(6, 'default', 'payout_pending', 'shop/SimulatedShopECOM', 'EUR', 2, '\x12275f4e80af27f27026c8a3fdc65d2235743f06adca8749b7c97a6303642775', 6797),
	(7, 'default', 'processor_fees', 'shop/SimulatedShopECOM', 'EUR', 4, '\x2d9cecf0f8943b7b2c6a7176607fa906851d5cb616443add17e6c8cf64ddfb45', 104),
	(8, 'default', 'payout_pending', '', 'EUR', 3, '\x917016004c7c88925dad82dd7a8bb9015049dc24f7800cfd36f7e621d87d304c', -4000),
	(4, 'default', 'merchant_payable', '', 'EUR', 7, '\x63c85073f2f2688f2105f3a3211598900108511f66d0c5de3b9535282838a8dc', -2700),
	(5, 'default', 'processor_receivable', 'shop/SimulatedShopECOM', 'EUR', 11, '\x4d0036c752f8325c3b187f733fadbc8baa300b968bb7632273704c34e4c615e5', 699);
INSERT INTO public.aliases VALUES
	('ch_1949b354903d82e845a77415', 'us', 'pi_f144d786bbf53d526f2bc8ae'),
	('re_dbf200a23d7dc22db9800e6e', 'us', 'pi_f144d786bbf53d526f2bc8ae'),
	('38836F6713E4CC6A', 'shop', '9137AE629F4AEFF3');
INSERT INTO public.announced_holds VALUES
	('B02D3CDBF25D7F7D', 'shop', 'default', NULL);
INSERT INTO public.api_keys OVERRIDING SYSTEM VALUE VALUES
	(1, '\xdf9ec30d53111d5d231db8b783b7d41ac65786f8be23d960cfb64d8a192c5e53', 'merchant', 'seller', 1000, '2027-01-01 09:33:23.002557+00', NULL);
INSERT INTO public.approvals OVERRIDING SYSTEM VALUE VALUES
	(1, 'bank_account', 'default', '{"iban": "NL91ABNA0417164300", "holder": "House"}', 'operator', '2027-01-01 09:33:22.846856+00', 'treasurer', '2027-01-01 09:33:22.846856+00'),
	(2, 'bank_account', 'seller', '{"iban": "GB29NWBK60161331926819", "holder": "seller"}', 'operator', '2027-01-01 09:33:32.369296+00', NULL, NULL);
INSERT INTO public.attempts OVERRIDING SYSTEM VALUE VALUES
	(1, 'req_a1566a055b73125dd3b10ab0', 'us', 'req_a1566a055b73125dd3b10ab0', '2027-01-01 09:33:28.763756+00', '2027-01-01 09:33:28.818992+00', 'answered', NULL),
	(2, 'req_e3f0706fec84423041712cc4', 'us', 'req_e3f0706fec84423041712cc4', '2027-01-01 09:33:29.558806+00', '2027-01-01 09:33:29.577553+00', 'answered', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES
	(1, '2027-01-01 09:33:22.804117+00', 'operator', 'merchant_saved', '{"id": "default", "name": "House", "cutoff": "00:00:00", "routes": [], "paid_by": "us", "priority": 0, "timezone": "UTC", "paid_from": "2026-10-03", "negative_limit": {}, "payout_currency": null}', NULL),
	(2, '2027-01-01 09:33:22.875256+00', 'operator', 'bank_account_requested', '{"iban": "…4300", "holder": "House", "request": 1, "merchant": "default", "requested_by": "operator"}', NULL),
	(3, '2027-01-01 09:33:22.883797+00', 'treasurer', 'bank_account_approved', '{"iban": "…4300", "holder": "House", "request": 1, "merchant": "default", "requested_by": "operator"}', NULL),
	(4, '2027-01-01 09:33:22.921115+00', 'operator', 'merchant_saved', '{"id": "seller", "name": "seller", "cutoff": "00:00:00", "routes": ["metadata:acme"], "paid_by": "provider", "priority": 0, "timezone": "UTC", "paid_from": null, "negative_limit": {}, "payout_currency": null}', NULL),
	(5, '2027-01-01 09:33:22.926008+00', 'operator', 'terms_set', '{"from": "1970-01-01T00:00:00Z", "terms": {"fee": {"basis_points": 250}}, "merchant": "seller"}', NULL),
	(6, '2027-01-01 09:33:22.963076+00', 'operator', 'operator_added', '{"name": "treasurer", "role": "admin"}', NULL),
	(7, '2027-01-01 09:33:23.009529+00', 'operator', 'key_created', '{"id": 1, "role": "merchant", "merchant": "seller"}', NULL),
	(8, '2027-01-01 09:33:30.780729+00', 'operator', 'import', '{"new": 4, "file": "b.csv", "rows": 4, "format": "adyen_settlement_details", "source": "B", "problems": 0, "restated": 0, "connection": "shop"}', NULL),
	(9, '2027-01-01 09:33:31.088134+00', 'test', 'settled_early', '{"merchant": "default", "settlements": [1]}', NULL),
	(10, '2027-01-01 09:33:31.361132+00', 'the bank''s folder', 'import', '{"new": 1, "file": "000001-pain.002.xml", "rows": 1, "format": "pain.002", "source": "C", "problems": 0, "restated": 0, "connection": "(bank)"}', NULL),
	(11, '2027-01-01 09:33:31.392579+00', 'the bank''s folder', 'import', '{"new": 1, "file": "000002-camt.054.xml", "rows": 1, "format": "camt.054", "source": "C", "problems": 0, "restated": 0, "connection": "(bank)"}', NULL),
	(12, '2027-01-01 09:33:31.788656+00', 'operator', 'import', '{"new": 4, "file": "b.csv", "rows": 8, "format": "adyen_settlement_details", "source": "B", "problems": 1, "restated": 0, "connection": "shop"}', NULL),
	(13, '2027-01-01 09:33:32.080418+00', 'test', 'settled_early', '{"merchant": "default", "settlements": [2]}', NULL),
	(14, '2027-01-01 09:33:32.284159+00', 'operator', 'webhook_added', '{"host": "127.0.0.1", "events": [], "endpoint": "whe_1", "merchant": null}', NULL),
	(15, '2027-01-01 09:33:32.34727+00', 'operator', 'webhook_rotated', '{"host": "127.0.0.1", "overlap": "P1D", "endpoint": "whe_1", "merchant": null}', NULL),
	(16, '2027-01-01 09:33:32.407432+00', 'operator', 'bank_account_requested', '{"iban": "…6819", "holder": "seller", "request": 2, "merchant": "seller", "requested_by": "operator"}', NULL);
INSERT INTO public.bank_lines OVERRIDING SYSTEM VALUE VALUES
	(1, -900, -900, 1, 1, '2027-01-01', false, 'EUR', '57AB634F09DD4CD19334590D02FE3114', 'E0', 'PMNT/ICDT/ESCT', 'House', '', '(bank)', '57AB634F09DD4CD19334590D02FE3114', NULL, NULL);
INSERT INTO public.bank_statements OVERRIDING SYSTEM VALUE VALUES
	(1, 'DE89370400440532013000', 'camt.054', '000002-camt.054.xml', NULL, NULL, '{"net": {"EUR": -900}, "name": "N-E0", "page": 1, "account": "DE89370400440532013000", "closing": null, "entries": 1, "opening": null, "last_day": null, "sequence": null, "first_day": null}', '2027-01-01 09:33:31.368989+00');
INSERT INTO public.bank_statuses OVERRIDING SYSTEM VALUE VALUES
	(1, '57AB634F09DD4CD19334590D02FE3114', 'accepted', 'ACSP', '', true);
INSERT INTO public.breakers VALUES
	('us', '2027-01-01 09:33:29.511728+00', NULL, NULL, '-infinity');
INSERT INTO public.connections VALUES
	('us', 'stripe', NULL, 1, 0, '{}', NULL, NULL),
	('shop', 'adyen', NULL, 3, 3, '{B,"max_fee None","books_from None"}', '2027-01-01 09:33:31.93485+00', NULL);
INSERT INTO public.deliveries OVERRIDING SYSTEM VALUE VALUES
	(4, '2027-01-01 09:33:28.863079+00', '2027-01-01 09:33:29.104409+00', NULL, NULL, 0, 2, NULL, 'us', 'evt_a3645a93b470b912812db803', 'webhook', 'ignored', 'moves_no_money', NULL, 'payment_intent.created', NULL),
	(1, '2027-01-01 09:33:28.842041+00', '2027-01-01 09:33:29.141954+00', NULL, NULL, 0, 2, NULL, 'us', 'pi_f144d786bbf53d526f2bc8ae:7e4c333f94d8976f', 'reply', 'applied', NULL, NULL, 'fetched.payment_intent', 'pi_f144d786bbf53d526f2bc8ae'),
	(5, '2027-01-01 09:33:28.863093+00', '2027-01-01 09:33:29.27625+00', NULL, NULL, 0, 2, NULL, 'us', 'evt_d78688d75b89b6c13c380438', 'webhook', 'applied', NULL, NULL, 'charge.updated', 'pi_f144d786bbf53d526f2bc8ae'),
	(3, '2027-01-01 09:33:28.86307+00', '2027-01-01 09:33:29.340409+00', NULL, NULL, 0, 2, NULL, 'us', 'evt_4e152b50cbca8a23f1c73067', 'webhook', 'duplicate', NULL, NULL, 'payment_intent.succeeded', 'pi_f144d786bbf53d526f2bc8ae'),
	(2, '2027-01-01 09:33:28.862843+00', '2027-01-01 09:33:29.392021+00', NULL, NULL, 0, 2, NULL, 'us', 'evt_47a19ac483a0f1a2a40d5ecd', 'webhook', 'duplicate', NULL, NULL, 'charge.succeeded', 'pi_f144d786bbf53d526f2bc8ae'),
	(8, '2027-01-01 09:33:29.610328+00', '2027-01-01 09:33:29.790265+00', NULL, NULL, 0, 2, NULL, 'us', 're_dbf200a23d7dc22db9800e6e:6823685e83076ea0', 'reply', 'applied', NULL, NULL, 'fetched.refund', 'pi_f144d786bbf53d526f2bc8ae'),
	(7, '2027-01-01 09:33:29.60756+00', '2027-01-01 09:33:29.843627+00', NULL, NULL, 0, 2, NULL, 'us', 'evt_d3bb293c59f77db59e4ac892', 'webhook', 'duplicate', NULL, NULL, 'refund.created', 'pi_f144d786bbf53d526f2bc8ae'),
	(6, '2027-01-01 09:33:29.607501+00', '2027-01-01 09:33:29.910803+00', NULL, NULL, 0, 2, NULL, 'us', 'evt_af97b21cb63701f0465850a9', 'webhook', 'applied', NULL, NULL, 'charge.refunded', 'pi_f144d786bbf53d526f2bc8ae'),
	(9, '2027-01-01 09:33:30.023224+00', '2027-01-01 09:33:30.169565+00', NULL, NULL, 0, 1, NULL, 'shop', 'AUTHORISATION:9137AE629F4AEFF3::SimulatedShopECOM:true:1000EUR', 'webhook', 'applied', NULL, NULL, 'AUTHORISATION', '9137AE629F4AEFF3'),
	(10, '2027-01-01 09:33:30.023293+00', '2027-01-01 09:33:30.169597+00', NULL, NULL, 0, 1, NULL, 'shop', 'REFUND:38836F6713E4CC6A:9137AE629F4AEFF3:SimulatedShopECOM:true:100EUR', 'webhook', 'applied', NULL, NULL, 'REFUND', '9137AE629F4AEFF3'),
	(11, '2027-01-01 09:33:30.023301+00', '2027-01-01 09:33:30.169603+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_04.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(12, '2027-01-01 09:33:30.023308+00', '2027-01-01 09:33:30.169612+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_05.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(13, '2027-01-01 09:33:30.023315+00', '2027-01-01 09:33:30.169617+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_06.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(14, '2027-01-01 09:33:30.023321+00', '2027-01-01 09:33:30.169641+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_07.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(15, '2027-01-01 09:33:30.023327+00', '2027-01-01 09:33:30.169646+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_08.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(16, '2027-01-01 09:33:30.023332+00', '2027-01-01 09:33:30.16965+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_09.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(17, '2027-01-01 09:33:30.023338+00', '2027-01-01 09:33:30.169655+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_10.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(18, '2027-01-01 09:33:30.023344+00', '2027-01-01 09:33:30.169659+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:settlement_detail_report_batch_1.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(19, '2027-01-01 09:33:31.548349+00', '2027-01-01 09:33:31.579107+00', NULL, NULL, 0, 1, NULL, 'shop', 'AUTHORISATION:4B4CD28857ED5472::SimulatedShopECOM:true:4000EUR', 'webhook', 'applied', NULL, NULL, 'AUTHORISATION', '4B4CD28857ED5472'),
	(20, '2027-01-01 09:33:31.548424+00', '2027-01-01 09:33:31.579132+00', NULL, NULL, 0, 1, NULL, 'shop', 'AUTHORISATION:B02D3CDBF25D7F7D::SimulatedShopECOM:true:2000EUR', 'webhook', 'applied', NULL, NULL, 'AUTHORISATION', 'B02D3CDBF25D7F7D'),
	(21, '2027-01-01 09:33:31.548433+00', '2027-01-01 09:33:31.579138+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_11.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(22, '2027-01-01 09:33:31.548441+00', '2027-01-01 09:33:31.579147+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_12.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(23, '2027-01-01 09:33:31.548448+00', '2027-01-01 09:33:31.579152+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_13.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(24, '2027-01-01 09:33:31.548453+00', '2027-01-01 09:33:31.579156+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_14.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(25, '2027-01-01 09:33:31.548458+00', '2027-01-01 09:33:31.57916+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_15.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(26, '2027-01-01 09:33:31.548464+00', '2027-01-01 09:33:31.579165+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_16.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(27, '2027-01-01 09:33:31.548471+00', '2027-01-01 09:33:31.579169+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:payments_accounting_report_2026_10_17.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(28, '2027-01-01 09:33:31.548477+00', '2027-01-01 09:33:31.579174+00', NULL, NULL, 0, 1, NULL, 'shop', 'REPORT_AVAILABLE:settlement_detail_report_batch_2.csv::SimulatedShopECOM:true:0EUR', 'webhook', 'ignored', 'moves_no_money', NULL, 'REPORT_AVAILABLE', NULL),
	(29, '2027-01-01 09:33:32.416552+00', '2027-01-01 09:33:32.447463+00', NULL, NULL, 0, 1, NULL, 'shop', 'AUTHORISATION:6F0353797FA6A120::SimulatedShopECOM:true:700EUR', 'webhook', 'applied', NULL, NULL, 'AUTHORISATION', '6F0353797FA6A120'),
	(30, '2027-01-01 09:33:32.467547+00', NULL, '2027-01-01 09:33:32.467324+00', NULL, 0, NULL, NULL, 'shop', 'AUTHORISATION:C89337F802401054::SimulatedShopECOM:true:800EUR', 'webhook', 'received', NULL, NULL, NULL, NULL);
INSERT INTO public.delivery_bodies VALUES
	(1, '\x7e4c333f94d8976f603a7587102aa532c0f160fdd49cd374d2f4f3bdafb28c5c', '\x7b2274797065223a22666574636865642e7061796d656e745f696e74656e74222c226163636f756e74223a6e756c6c2c2264617461223a7b226f626a656374223a7b226964223a2270695f663134346437383662626635336435323666326263386165222c226f626a656374223a227061796d656e745f696e74656e74222c22616d6f756e74223a31303030302c2263726561746564223a313739383739363030382c2263757272656e6379223a22757364222c22616d6f756e745f63617074757261626c65223a302c22616d6f756e745f64657461696c73223a7b22746970223a7b7d7d2c22616d6f756e745f7265636569766564223a31303030302c2263616e63656c65645f6174223a6e756c6c2c2263616e63656c6c6174696f6e5f726561736f6e223a6e756c6c2c22636170747572655f6d6574686f64223a226175746f6d617469635f6173796e63222c22636c69656e745f736563726574223a2270695f6631343464373836626266353364353236663262633861655f7365637265745f73696d756c61746564222c22636f6e6669726d6174696f6e5f6d6574686f64223a226175746f6d61746963222c22637573746f6d6572223a6e756c6c2c226c6173745f7061796d656e745f6572726f72223a6e756c6c2c226c6976656d6f6465223a66616c73652c226d65746164617461223a7b22637573746f6d65725f726566223a22637573746f6d65722d31222c2274616c6c79676174655f72657175657374223a227265715f613135363661303535623733313235646433623130616230227d2c226e6578745f616374696f6e223a6e756c6c2c227061796d656e745f6d6574686f64223a22706d5f313934396233353439303364383265383435613737343135222c227061796d656e745f6d6574686f645f6f7074696f6e73223a7b2263617264223a7b22696e7374616c6c6d656e7473223a6e756c6c2c226d616e646174655f6f7074696f6e73223a6e756c6c2c226e6574776f726b223a6e756c6c7d7d2c227061796d656e745f6d6574686f645f7479706573223a5b2263617264225d2c22737461747573223a22737563636565646564222c226170706c69636174696f6e223a6e756c6c2c226170706c69636174696f6e5f6665655f616d6f756e74223a6e756c6c2c226465736372697074696f6e223a6e756c6c2c226f6e5f626568616c665f6f66223a6e756c6c2c22726563656970745f656d61696c223a6e756c6c2c22726576696577223a6e756c6c2c227368697070696e67223a6e756c6c2c22736f75726365223a6e756c6c2c2273746174656d656e745f64657363726970746f72223a6e756c6c2c2273746174656d656e745f64657363726970746f725f737566666978223a6e756c6c2c227472616e736665725f64617461223a6e756c6c2c227472616e736665725f67726f7570223a6e756c6c2c226175746f6d617469635f7061796d656e745f6d6574686f6473223a6e756c6c2c226578636c756465645f7061796d656e745f6d6574686f645f7479706573223a6e756c6c2c2270726f63657373696e67223a6e756c6c2c227061796d656e745f6d6574686f645f636f6e66696775726174696f6e5f64657461696c73223a6e756c6c2c2273657475705f6675747572655f7573616765223a6e756c6c2c226c61746573745f636861726765223a2263685f313934396233353439303364383265383435613737343135227d7d7d'),
	(2, '\xa6bb231ce3d1bb00bf642cc7d5fafd9574e2ebc1a23f35c1752db4a8edd2f4da', '\x7b0a2020226964223a20226576745f343761313961633438336130663161326134306435656364222c0a2020226f626a656374223a20226576656e74222c0a2020226170695f76657273696f6e223a2022323032362d30342d32322e6461686c6961222c0a20202263726561746564223a20313739383739363030382c0a20202264617461223a207b0a20202020226f626a656374223a207b0a202020202020226964223a202263685f313934396233353439303364383265383435613737343135222c0a202020202020226f626a656374223a2022636861726765222c0a20202020202022616d6f756e74223a2031303030302c0a2020202020202263726561746564223a20313739383739363030382c0a2020202020202263757272656e6379223a2022757364222c0a20202020202022616d6f756e745f6361707475726564223a2031303030302c0a20202020202022616d6f756e745f726566756e646564223a20302c0a2020202020202262616c616e63655f7472616e73616374696f6e223a206e756c6c2c0a2020202020202262696c6c696e675f64657461696c73223a207b0a20202020202020202261646472657373223a207b0a202020202020202020202263697479223a206e756c6c2c0a2020202020202020202022636f756e747279223a206e756c6c2c0a20202020202020202020226c696e6531223a206e756c6c2c0a20202020202020202020226c696e6532223a206e756c6c2c0a2020202020202020202022706f7374616c5f636f6465223a206e756c6c2c0a20202020202020202020227374617465223a206e756c6c0a20202020202020207d2c0a202020202020202022656d61696c223a206e756c6c2c0a2020202020202020226e616d65223a206e756c6c2c0a20202020202020202270686f6e65223a206e756c6c2c0a2020202020202020227461785f6964223a206e756c6c0a2020202020207d2c0a2020202020202263616c63756c617465645f73746174656d656e745f64657363726970746f72223a202253494d554c415445442053484f50222c0a202020202020226361707475726564223a20747275652c0a20202020202022637573746f6d6572223a206e756c6c2c0a202020202020226469737075746564223a2066616c73652c0a202020202020226661696c7572655f62616c616e63655f7472616e73616374696f6e223a206e756c6c2c0a202020202020226661696c7572655f636f6465223a206e756c6c2c0a202020202020226661696c7572655f6d657373616765223a206e756c6c2c0a2020202020202266726175645f64657461696c73223a207b7d2c0a202020202020226c6976656d6f6465223a2066616c73652c0a202020202020226d65746164617461223a207b0a202020202020202022637573746f6d65725f726566223a2022637573746f6d65722d31222c0a20202020202020202274616c6c79676174655f72657175657374223a20227265715f613135363661303535623733313235646433623130616230220a2020202020207d2c0a202020202020226f7574636f6d65223a207b0a2020202020202020226e6574776f726b5f737461747573223a2022617070726f7665645f62795f6e6574776f726b222c0a2020202020202020227269736b5f6c6576656c223a20226e6f726d616c222c0a20202020202020202274797065223a2022617574686f72697a6564220a2020202020207d2c0a2020202020202270616964223a20747275652c0a202020202020227061796d656e745f696e74656e74223a202270695f663134346437383662626635336435323666326263386165222c0a202020202020227061796d656e745f6d6574686f64223a2022706d5f313934396233353439303364383265383435613737343135222c0a202020202020227061796d656e745f6d6574686f645f64657461696c73223a207b0a20202020202020202263617264223a207b0a2020202020202020202022616d6f756e745f617574686f72697a6564223a2031303030302c0a20202020202020202020226272616e64223a202276697361222c0a2020202020202020202022636865636b73223a207b0a20202020202020202020202022616464726573735f6c696e65315f636865636b223a206e756c6c2c0a20202020202020202020202022616464726573735f706f7374616c5f636f64655f636865636b223a206e756c6c2c0a202020202020202020202020226376635f636865636b223a202270617373220a202020202020202020207d2c0a2020202020202020202022636f756e747279223a20225553222c0a20202020202020202020226578705f6d6f6e7468223a20382c0a20202020202020202020226578705f79656172223a20323034302c0a2020202020202020202022657874656e6465645f617574686f72697a6174696f6e223a207b0a20202020202020202020202022737461747573223a202264697361626c6564220a202020202020202020207d2c0a202020202020202020202266756e64696e67223a2022637265646974222c0a2020202020202020202022696e6372656d656e74616c5f617574686f72697a6174696f6e223a207b0a20202020202020202020202022737461747573223a2022617661696c61626c65220a202020202020202020207d2c0a20202020202020202020226c61737434223a202234323432222c0a20202020202020202020226d756c746963617074757265223a207b0a20202020202020202020202022737461747573223a2022617661696c61626c65220a202020202020202020207d2c0a20202020202020202020226e6574776f726b223a202276697361222c0a20202020202020202020226e6574776f726b5f746f6b656e223a207b0a2020202020202020202020202275736564223a2066616c73650a202020202020202020207d2c0a2020202020202020202022726567756c617465645f737461747573223a2022756e726567756c61746564222c0a2020202020202020202022696e7374616c6c6d656e7473223a206e756c6c2c0a20202020202020202020226d616e64617465223a206e756c6c2c0a202020202020202020202274687265655f645f736563757265223a206e756c6c2c0a202020202020202020202277616c6c6574223a206e756c6c0a20202020202020207d2c0a20202020202020202274797065223a202263617264220a2020202020207d2c0a20202020202022726563656970745f75726c223a202268747470733a2f2f72656365697074732e696e76616c69642f7061796d656e742f63685f313934396233353439303364383265383435613737343135222c0a20202020202022726566756e646564223a2066616c73652c0a20202020202022737461747573223a2022737563636565646564222c0a202020202020226170706c69636174696f6e223a206e756c6c2c0a202020202020226170706c69636174696f6e5f6665655f616d6f756e74223a206e756c6c2c0a202020202020226465736372697074696f6e223a206e756c6c2c0a202020202020226f6e5f626568616c665f6f66223a206e756c6c2c0a20202020202022726563656970745f656d61696c223a206e756c6c2c0a20202020202022726576696577223a206e756c6c2c0a202020202020227368697070696e67223a206e756c6c2c0a20202020202022736f75726365223a206e756c6c2c0a2020202020202273746174656d656e745f64657363726970746f72223a206e756c6c2c0a2020202020202273746174656d656e745f64657363726970746f725f737566666978223a206e756c6c2c0a202020202020227472616e736665725f64617461223a206e756c6c2c0a202020202020227472616e736665725f67726f7570223a206e756c6c2c0a202020202020226170706c69636174696f6e5f666565223a206e756c6c2c0a2020202020202264657374696e6174696f6e223a206e756c6c2c0a2020202020202264697370757465223a206e756c6c2c0a202020202020226f72646572223a206e756c6c2c0a20202020202022726563656970745f6e756d626572223a206e756c6c2c0a20202020202022736f757263655f7472616e73666572223a206e756c6c0a202020207d0a20207d2c0a2020226c6976656d6f6465223a2066616c73652c0a20202270656e64696e675f776562686f6f6b73223a20312c0a20202272657175657374223a207b0a20202020226964223a20227265715f386365336438303632343735366335303233316262343064222c0a20202020226964656d706f74656e63795f6b6579223a20227265715f613135363661303535623733313235646433623130616230220a20207d2c0a20202274797065223a20226368617267652e737563636565646564220a7d'),
	(3, '\x6b4ef945a34637e0c12f03aecc7b64ede5efb7c6614cbe4e5c89f87c2ea80ab3', '\x7b0a2020226964223a20226576745f346531353262353063626361386132336631633733303637222c0a2020226f626a656374223a20226576656e74222c0a2020226170695f76657273696f6e223a2022323032362d30342d32322e6461686c6961222c0a20202263726561746564223a20313739383739363030382c0a20202264617461223a207b0a20202020226f626a656374223a207b0a202020202020226964223a202270695f663134346437383662626635336435323666326263386165222c0a202020202020226f626a656374223a20227061796d656e745f696e74656e74222c0a20202020202022616d6f756e74223a2031303030302c0a2020202020202263726561746564223a20313739383739363030382c0a2020202020202263757272656e6379223a2022757364222c0a20202020202022616d6f756e745f63617074757261626c65223a20302c0a20202020202022616d6f756e745f64657461696c73223a207b0a202020202020202022746970223a207b7d0a2020202020207d2c0a20202020202022616d6f756e745f7265636569766564223a2031303030302c0a2020202020202263616e63656c65645f6174223a206e756c6c2c0a2020202020202263616e63656c6c6174696f6e5f726561736f6e223a206e756c6c2c0a20202020202022636170747572655f6d6574686f64223a20226175746f6d617469635f6173796e63222c0a20202020202022636c69656e745f736563726574223a202270695f6631343464373836626266353364353236663262633861655f7365637265745f73696d756c61746564222c0a20202020202022636f6e6669726d6174696f6e5f6d6574686f64223a20226175746f6d61746963222c0a20202020202022637573746f6d6572223a206e756c6c2c0a202020202020226c6173745f7061796d656e745f6572726f72223a206e756c6c2c0a202020202020226c6976656d6f6465223a2066616c73652c0a202020202020226d65746164617461223a207b0a202020202020202022637573746f6d65725f726566223a2022637573746f6d65722d31222c0a20202020202020202274616c6c79676174655f72657175657374223a20227265715f613135363661303535623733313235646433623130616230220a2020202020207d2c0a202020202020226e6578745f616374696f6e223a206e756c6c2c0a202020202020227061796d656e745f6d6574686f64223a2022706d5f313934396233353439303364383265383435613737343135222c0a202020202020227061796d656e745f6d6574686f645f6f7074696f6e73223a207b0a20202020202020202263617264223a207b0a2020202020202020202022696e7374616c6c6d656e7473223a206e756c6c2c0a20202020202020202020226d616e646174655f6f7074696f6e73223a206e756c6c2c0a20202020202020202020226e6574776f726b223a206e756c6c0a20202020202020207d0a2020202020207d2c0a202020202020227061796d656e745f6d6574686f645f7479706573223a205b0a20202020202020202263617264220a2020202020205d2c0a20202020202022737461747573223a2022737563636565646564222c0a202020202020226170706c69636174696f6e223a206e756c6c2c0a202020202020226170706c69636174696f6e5f6665655f616d6f756e74223a206e756c6c2c0a202020202020226465736372697074696f6e223a206e756c6c2c0a202020202020226f6e5f626568616c665f6f66223a206e756c6c2c0a20202020202022726563656970745f656d61696c223a206e756c6c2c0a20202020202022726576696577223a206e756c6c2c0a202020202020227368697070696e67223a206e756c6c2c0a20202020202022736f75726365223a206e756c6c2c0a2020202020202273746174656d656e745f64657363726970746f72223a206e756c6c2c0a2020202020202273746174656d656e745f64657363726970746f725f737566666978223a206e756c6c2c0a202020202020227472616e736665725f64617461223a206e756c6c2c0a202020202020227472616e736665725f67726f7570223a206e756c6c2c0a202020202020226175746f6d617469635f7061796d656e745f6d6574686f6473223a206e756c6c2c0a202020202020226578636c756465645f7061796d656e745f6d6574686f645f7479706573223a206e756c6c2c0a2020202020202270726f63657373696e67223a206e756c6c2c0a202020202020227061796d656e745f6d6574686f645f636f6e66696775726174696f6e5f64657461696c73223a206e756c6c2c0a2020202020202273657475705f6675747572655f7573616765223a206e756c6c2c0a202020202020226c61746573745f636861726765223a202263685f313934396233353439303364383265383435613737343135220a202020207d0a20207d2c0a2020226c6976656d6f6465223a2066616c73652c0a20202270656e64696e675f776562686f6f6b73223a20312c0a20202272657175657374223a207b0a20202020226964223a20227265715f386365336438303632343735366335303233316262343064222c0a20202020226964656d706f74656e63795f6b6579223a20227265715f613135363661303535623733313235646433623130616230220a20207d2c0a20202274797065223a20227061796d656e745f696e74656e742e737563636565646564220a7d'),
	(4, '\x675cf698a6d35244375f460de4bf45b86f8ceab2ca925e2e5f972c7d84c8bb32', '\x7b0a2020226964223a20226576745f613336343561393362343730623931323831326462383033222c0a2020226f626a656374223a20226576656e74222c0a2020226170695f76657273696f6e223a2022323032362d30342d32322e6461686c6961222c0a20202263726561746564223a20313739383739363030382c0a20202264617461223a207b0a20202020226f626a656374223a207b0a202020202020226964223a202270695f663134346437383662626635336435323666326263386165222c0a202020202020226f626a656374223a20227061796d656e745f696e74656e74222c0a20202020202022616d6f756e74223a2031303030302c0a2020202020202263726561746564223a20313739383739363030382c0a2020202020202263757272656e6379223a2022757364222c0a20202020202022616d6f756e745f63617074757261626c65223a20302c0a20202020202022616d6f756e745f64657461696c73223a207b0a202020202020202022746970223a207b7d0a2020202020207d2c0a20202020202022616d6f756e745f7265636569766564223a20302c0a2020202020202263616e63656c65645f6174223a206e756c6c2c0a2020202020202263616e63656c6c6174696f6e5f726561736f6e223a206e756c6c2c0a20202020202022636170747572655f6d6574686f64223a20226175746f6d617469635f6173796e63222c0a20202020202022636c69656e745f736563726574223a202270695f6631343464373836626266353364353236663262633861655f7365637265745f73696d756c61746564222c0a20202020202022636f6e6669726d6174696f6e5f6d6574686f64223a20226175746f6d61746963222c0a20202020202022637573746f6d6572223a206e756c6c2c0a202020202020226c6173745f7061796d656e745f6572726f72223a206e756c6c2c0a202020202020226c6976656d6f6465223a2066616c73652c0a202020202020226d65746164617461223a207b0a202020202020202022637573746f6d65725f726566223a2022637573746f6d65722d31222c0a20202020202020202274616c6c79676174655f72657175657374223a20227265715f613135363661303535623733313235646433623130616230220a2020202020207d2c0a202020202020226e6578745f616374696f6e223a206e756c6c2c0a202020202020227061796d656e745f6d6574686f64223a206e756c6c2c0a202020202020227061796d656e745f6d6574686f645f6f7074696f6e73223a207b0a20202020202020202263617264223a207b0a2020202020202020202022696e7374616c6c6d656e7473223a206e756c6c2c0a20202020202020202020226d616e646174655f6f7074696f6e73223a206e756c6c2c0a20202020202020202020226e6574776f726b223a206e756c6c0a20202020202020207d0a2020202020207d2c0a202020202020227061796d656e745f6d6574686f645f7479706573223a205b0a20202020202020202263617264220a2020202020205d2c0a20202020202022737461747573223a202272657175697265735f7061796d656e745f6d6574686f64222c0a202020202020226170706c69636174696f6e223a206e756c6c2c0a202020202020226170706c69636174696f6e5f6665655f616d6f756e74223a206e756c6c2c0a202020202020226465736372697074696f6e223a206e756c6c2c0a202020202020226f6e5f626568616c665f6f66223a206e756c6c2c0a20202020202022726563656970745f656d61696c223a206e756c6c2c0a20202020202022726576696577223a206e756c6c2c0a202020202020227368697070696e67223a206e756c6c2c0a20202020202022736f75726365223a206e756c6c2c0a2020202020202273746174656d656e745f64657363726970746f72223a206e756c6c2c0a2020202020202273746174656d656e745f64657363726970746f725f737566666978223a206e756c6c2c0a202020202020227472616e736665725f64617461223a206e756c6c2c0a202020202020227472616e736665725f67726f7570223a206e756c6c2c0a202020202020226175746f6d617469635f7061796d656e745f6d6574686f6473223a206e756c6c2c0a202020202020226578636c756465645f7061796d656e745f6d6574686f645f7479706573223a206e756c6c2c0a2020202020202270726f63657373696e67223a206e756c6c2c0a202020202020227061796d656e745f6d6574686f645f636f6e66696775726174696f6e5f64657461696c73223a206e756c6c2c0a2020202020202273657475705f6675747572655f7573616765223a206e756c6c2c0a202020202020226c61746573745f636861726765223a206e756c6c0a202020207d0a20207d2c0a2020226c6976656d6f6465223a2066616c73652c0a20202270656e64696e675f776562686f6f6b73223a20312c0a20202272657175657374223a207b0a20202020226964223a20227265715f386365336438303632343735366335303233316262343064222c0a20202020226964656d706f74656e63795f6b6579223a20227265715f613135363661303535623733313235646433623130616230220a20207d2c0a20202274797065223a20227061796d656e745f696e74656e742e63726561746564220a7d'),
	(5, '\x6cf2120610213d7da82da389137e6e856d5f7d39accb2c4800f66aa1373d6a4e', '\x7b0a2020226964223a20226576745f643738363838643735623839623663313363333830343338222c0a2020226f626a656374223a20226576656e74222c0a2020226170695f76657273696f6e223a2022323032362d30342d32322e6461686c6961222c0a20202263726561746564223a20313739383739363030382c0a20202264617461223a207b0a20202020226f626a656374223a207b0a202020202020226964223a202263685f313934396233353439303364383265383435613737343135222c0a202020202020226f626a656374223a2022636861726765222c0a20202020202022616d6f756e74223a2031303030302c0a2020202020202263726561746564223a20313739383739363030382c0a2020202020202263757272656e6379223a2022757364222c0a20202020202022616d6f756e745f6361707475726564223a2031303030302c0a20202020202022616d6f756e745f726566756e646564223a20302c0a2020202020202262616c616e63655f7472616e73616374696f6e223a202274786e5f306633636630333962323036666462333936333762626334222c0a2020202020202262696c6c696e675f64657461696c73223a207b0a20202020202020202261646472657373223a207b0a202020202020202020202263697479223a206e756c6c2c0a2020202020202020202022636f756e747279223a206e756c6c2c0a20202020202020202020226c696e6531223a206e756c6c2c0a20202020202020202020226c696e6532223a206e756c6c2c0a2020202020202020202022706f7374616c5f636f6465223a206e756c6c2c0a20202020202020202020227374617465223a206e756c6c0a20202020202020207d2c0a202020202020202022656d61696c223a206e756c6c2c0a2020202020202020226e616d65223a206e756c6c2c0a20202020202020202270686f6e65223a206e756c6c2c0a2020202020202020227461785f6964223a206e756c6c0a2020202020207d2c0a2020202020202263616c63756c617465645f73746174656d656e745f64657363726970746f72223a202253494d554c415445442053484f50222c0a202020202020226361707475726564223a20747275652c0a20202020202022637573746f6d6572223a206e756c6c2c0a202020202020226469737075746564223a2066616c73652c0a202020202020226661696c7572655f62616c616e63655f7472616e73616374696f6e223a206e756c6c2c0a202020202020226661696c7572655f636f6465223a206e756c6c2c0a202020202020226661696c7572655f6d657373616765223a206e756c6c2c0a2020202020202266726175645f64657461696c73223a207b7d2c0a202020202020226c6976656d6f6465223a2066616c73652c0a202020202020226d65746164617461223a207b0a202020202020202022637573746f6d65725f726566223a2022637573746f6d65722d31222c0a20202020202020202274616c6c79676174655f72657175657374223a20227265715f613135363661303535623733313235646433623130616230220a2020202020207d2c0a202020202020226f7574636f6d65223a207b0a2020202020202020226e6574776f726b5f737461747573223a2022617070726f7665645f62795f6e6574776f726b222c0a2020202020202020227269736b5f6c6576656c223a20226e6f726d616c222c0a20202020202020202274797065223a2022617574686f72697a6564220a2020202020207d2c0a2020202020202270616964223a20747275652c0a202020202020227061796d656e745f696e74656e74223a202270695f663134346437383662626635336435323666326263386165222c0a202020202020227061796d656e745f6d6574686f64223a2022706d5f313934396233353439303364383265383435613737343135222c0a202020202020227061796d656e745f6d6574686f645f64657461696c73223a207b0a20202020202020202263617264223a207b0a2020202020202020202022616d6f756e745f617574686f72697a6564223a2031303030302c0a20202020202020202020226272616e64223a202276697361222c0a2020202020202020202022636865636b73223a207b0a20202020202020202020202022616464726573735f6c696e65315f636865636b223a206e756c6c2c0a20202020202020202020202022616464726573735f706f7374616c5f636f64655f636865636b223a206e756c6c2c0a202020202020202020202020226376635f636865636b223a202270617373220a202020202020202020207d2c0a2020202020202020202022636f756e747279223a20225553222c0a20202020202020202020226578705f6d6f6e7468223a20382c0a20202020202020202020226578705f79656172223a20323034302c0a2020202020202020202022657874656e6465645f617574686f72697a6174696f6e223a207b0a20202020202020202020202022737461747573223a202264697361626c6564220a202020202020202020207d2c0a202020202020202020202266756e64696e67223a2022637265646974222c0a2020202020202020202022696e6372656d656e74616c5f617574686f72697a6174696f6e223a207b0a20202020202020202020202022737461747573223a2022617661696c61626c65220a202020202020202020207d2c0a20202020202020202020226c61737434223a202234323432222c0a20202020202020202020226d756c746963617074757265223a207b0a20202020202020202020202022737461747573223a2022617661696c61626c65220a202020202020202020207d2c0a20202020202020202020226e6574776f726b223a202276697361222c0a20202020202020202020226e6574776f726b5f746f6b656e223a207b0a2020202020202020202020202275736564223a2066616c73650a202020202020202020207d2c0a2020202020202020202022726567756c617465645f737461747573223a2022756e726567756c61746564222c0a2020202020202020202022696e7374616c6c6d656e7473223a206e756c6c2c0a20202020202020202020226d616e64617465223a206e756c6c2c0a202020202020202020202274687265655f645f736563757265223a206e756c6c2c0a202020202020202020202277616c6c6574223a206e756c6c0a20202020202020207d2c0a20202020202020202274797065223a202263617264220a2020202020207d2c0a20202020202022726563656970745f75726c223a202268747470733a2f2f72656365697074732e696e76616c69642f7061796d656e742f63685f313934396233353439303364383265383435613737343135222c0a20202020202022726566756e646564223a2066616c73652c0a20202020202022737461747573223a2022737563636565646564222c0a202020202020226170706c69636174696f6e223a206e756c6c2c0a202020202020226170706c69636174696f6e5f6665655f616d6f756e74223a206e756c6c2c0a202020202020226465736372697074696f6e223a206e756c6c2c0a202020202020226f6e5f626568616c665f6f66223a206e756c6c2c0a20202020202022726563656970745f656d61696c223a206e756c6c2c0a20202020202022726576696577223a206e756c6c2c0a202020202020227368697070696e67223a206e756c6c2c0a20202020202022736f75726365223a206e756c6c2c0a2020202020202273746174656d656e745f64657363726970746f72223a206e756c6c2c0a2020202020202273746174656d656e745f64657363726970746f725f737566666978223a206e756c6c2c0a202020202020227472616e736665725f64617461223a206e756c6c2c0a202020202020227472616e736665725f67726f7570223a206e756c6c2c0a202020202020226170706c69636174696f6e5f666565223a206e756c6c2c0a2020202020202264657374696e6174696f6e223a206e756c6c2c0a2020202020202264697370757465223a206e756c6c2c0a202020202020226f72646572223a206e756c6c2c0a20202020202022726563656970745f6e756d626572223a206e756c6c2c0a20202020202022736f757263655f7472616e73666572223a206e756c6c0a202020207d0a20207d2c0a2020226c6976656d6f6465223a2066616c73652c0a20202270656e64696e675f776562686f6f6b73223a20312c0a20202272657175657374223a207b0a20202020226964223a206e756c6c2c0a20202020226964656d706f74656e63795f6b6579223a206e756c6c0a20207d2c0a20202274797065223a20226368617267652e75706461746564220a7d'),
	(6, '\x64f6f404623b26d1b910752c21c7e0efd24b9a91b75c632d2b3cca6df0041972', '\x7b0a2020226964223a20226576745f616639376232316362363337303166303436353835306139222c0a2020226f626a656374223a20226576656e74222c0a2020226170695f76657273696f6e223a2022323032362d30342d32322e6461686c6961222c0a20202263726561746564223a20313739383739363030392c0a20202264617461223a207b0a20202020226f626a656374223a207b0a202020202020226964223a202263685f313934396233353439303364383265383435613737343135222c0a202020202020226f626a656374223a2022636861726765222c0a20202020202022616d6f756e74223a2031303030302c0a2020202020202263726561746564223a20313739383739363030382c0a2020202020202263757272656e6379223a2022757364222c0a20202020202022616d6f756e745f6361707475726564223a2031303030302c0a20202020202022616d6f756e745f726566756e646564223a20323030302c0a2020202020202262616c616e63655f7472616e73616374696f6e223a202274786e5f306633636630333962323036666462333936333762626334222c0a2020202020202262696c6c696e675f64657461696c73223a207b0a20202020202020202261646472657373223a207b0a202020202020202020202263697479223a206e756c6c2c0a2020202020202020202022636f756e747279223a206e756c6c2c0a20202020202020202020226c696e6531223a206e756c6c2c0a20202020202020202020226c696e6532223a206e756c6c2c0a2020202020202020202022706f7374616c5f636f6465223a206e756c6c2c0a20202020202020202020227374617465223a206e756c6c0a20202020202020207d2c0a202020202020202022656d61696c223a206e756c6c2c0a2020202020202020226e616d65223a206e756c6c2c0a20202020202020202270686f6e65223a206e756c6c2c0a2020202020202020227461785f6964223a206e756c6c0a2020202020207d2c0a2020202020202263616c63756c617465645f73746174656d656e745f64657363726970746f72223a202253494d554c415445442053484f50222c0a202020202020226361707475726564223a20747275652c0a20202020202022637573746f6d6572223a206e756c6c2c0a202020202020226469737075746564223a2066616c73652c0a202020202020226661696c7572655f62616c616e63655f7472616e73616374696f6e223a206e756c6c2c0a202020202020226661696c7572655f636f6465223a206e756c6c2c0a202020202020226661696c7572655f6d657373616765223a206e756c6c2c0a2020202020202266726175645f64657461696c73223a207b7d2c0a202020202020226c6976656d6f6465223a2066616c73652c0a202020202020226d65746164617461223a207b0a202020202020202022637573746f6d65725f726566223a2022637573746f6d65722d31222c0a20202020202020202274616c6c79676174655f72657175657374223a20227265715f613135363661303535623733313235646433623130616230220a2020202020207d2c0a202020202020226f7574636f6d65223a207b0a2020202020202020226e6574776f726b5f737461747573223a2022617070726f7665645f62795f6e6574776f726b222c0a2020202020202020227269736b5f6c6576656c223a20226e6f726d616c222c0a20202020202020202274797065223a2022617574686f72697a6564220a2020202020207d2c0a2020202020202270616964223a20747275652c0a202020202020227061796d656e745f696e74656e74223a202270695f663134346437383662626635336435323666326263386165222c0a202020202020227061796d656e745f6d6574686f64223a2022706d5f313934396233353439303364383265383435613737343135222c0a202020202020227061796d656e745f6d6574686f645f64657461696c73223a207b0a20202020202020202263617264223a207b0a2020202020202020202022616d6f756e745f617574686f72697a6564223a2031303030302c0a20202020202020202020226272616e64223a202276697361222c0a2020202020202020202022636865636b73223a207b0a20202020202020202020202022616464726573735f6c696e65315f636865636b223a206e756c6c2c0a20202020202020202020202022616464726573735f706f7374616c5f636f64655f636865636b223a206e756c6c2c0a202020202020202020202020226376635f636865636b223a202270617373220a202020202020202020207d2c0a2020202020202020202022636f756e747279223a20225553222c0a20202020202020202020226578705f6d6f6e7468223a20382c0a20202020202020202020226578705f79656172223a20323034302c0a2020202020202020202022657874656e6465645f617574686f72697a6174696f6e223a207b0a20202020202020202020202022737461747573223a202264697361626c6564220a202020202020202020207d2c0a202020202020202020202266756e64696e67223a2022637265646974222c0a2020202020202020202022696e6372656d656e74616c5f617574686f72697a6174696f6e223a207b0a20202020202020202020202022737461747573223a2022617661696c61626c65220a202020202020202020207d2c0a20202020202020202020226c61737434223a202234323432222c0a20202020202020202020226d756c746963617074757265223a207b0a20202020202020202020202022737461747573223a2022617661696c61626c65220a202020202020202020207d2c0a20202020202020202020226e6574776f726b223a202276697361222c0a20202020202020202020226e6574776f726b5f746f6b656e223a207b0a2020202020202020202020202275736564223a2066616c73650a202020202020202020207d2c0a2020202020202020202022726567756c617465645f737461747573223a2022756e726567756c61746564222c0a2020202020202020202022696e7374616c6c6d656e7473223a206e756c6c2c0a20202020202020202020226d616e64617465223a206e756c6c2c0a202020202020202020202274687265655f645f736563757265223a206e756c6c2c0a202020202020202020202277616c6c6574223a206e756c6c0a20202020202020207d2c0a20202020202020202274797065223a202263617264220a2020202020207d2c0a20202020202022726563656970745f75726c223a202268747470733a2f2f72656365697074732e696e76616c69642f7061796d656e742f63685f313934396233353439303364383265383435613737343135222c0a20202020202022726566756e646564223a2066616c73652c0a20202020202022737461747573223a2022737563636565646564222c0a202020202020226170706c69636174696f6e223a206e756c6c2c0a202020202020226170706c69636174696f6e5f6665655f616d6f756e74223a206e756c6c2c0a202020202020226465736372697074696f6e223a206e756c6c2c0a202020202020226f6e5f626568616c665f6f66223a206e756c6c2c0a20202020202022726563656970745f656d61696c223a206e756c6c2c0a20202020202022726576696577223a206e756c6c2c0a202020202020227368697070696e67223a206e756c6c2c0a20202020202022736f75726365223a206e756c6c2c0a2020202020202273746174656d656e745f64657363726970746f72223a206e756c6c2c0a2020202020202273746174656d656e745f64657363726970746f725f737566666978223a206e756c6c2c0a202020202020227472616e736665725f64617461223a206e756c6c2c0a202020202020227472616e736665725f67726f7570223a206e756c6c2c0a202020202020226170706c69636174696f6e5f666565223a206e756c6c2c0a2020202020202264657374696e6174696f6e223a206e756c6c2c0a2020202020202264697370757465223a206e756c6c2c0a202020202020226f72646572223a206e756c6c2c0a20202020202022726563656970745f6e756d626572223a206e756c6c2c0a20202020202022736f757263655f7472616e73666572223a206e756c6c0a202020207d0a20207d2c0a2020226c6976656d6f6465223a2066616c73652c0a20202270656e64696e675f776562686f6f6b73223a20312c0a20202272657175657374223a207b0a20202020226964223a20227265715f353332643663336662663434316564636461313536626134222c0a20202020226964656d706f74656e63795f6b6579223a20227265715f653366303730366665633834343233303431373132636334220a20207d2c0a20202274797065223a20226368617267652e726566756e646564220a7d'),
	(7, '\x3f488bd6d079429c9bc12ffcb19a3867fdcf67402da75a8356db805e770e87e4', '\x7b0a2020226964223a20226576745f643362623239336335396637376462353965346163383932222c0a2020226f626a656374223a20226576656e74222c0a2020226170695f76657273696f6e223a2022323032362d30342d32322e6461686c6961222c0a20202263726561746564223a20313739383739363030392c0a20202264617461223a207b0a20202020226f626a656374223a207b0a202020202020226964223a202272655f646266323030613233643764633232646239383030653665222c0a202020202020226f626a656374223a2022726566756e64222c0a20202020202022616d6f756e74223a20323030302c0a2020202020202263726561746564223a20313739383739363030392c0a2020202020202263757272656e6379223a2022757364222c0a2020202020202262616c616e63655f7472616e73616374696f6e223a202274786e5f356166643661623362626538343830396336353964326464222c0a20202020202022636861726765223a202263685f313934396233353439303364383265383435613737343135222c0a202020202020226d65746164617461223a207b0a20202020202020202274616c6c79676174655f72657175657374223a20227265715f653366303730366665633834343233303431373132636334220a2020202020207d2c0a202020202020227061796d656e745f696e74656e74223a202270695f663134346437383662626635336435323666326263386165222c0a20202020202022737461747573223a2022737563636565646564222c0a20202020202022726561736f6e223a206e756c6c2c0a20202020202022726563656970745f6e756d626572223a206e756c6c2c0a20202020202022736f757263655f7472616e736665725f726576657273616c223a206e756c6c2c0a202020202020227472616e736665725f726576657273616c223a206e756c6c0a202020207d0a20207d2c0a2020226c6976656d6f6465223a2066616c73652c0a20202270656e64696e675f776562686f6f6b73223a20312c0a20202272657175657374223a207b0a20202020226964223a20227265715f353332643663336662663434316564636461313536626134222c0a20202020226964656d706f74656e63795f6b6579223a20227265715f653366303730366665633834343233303431373132636334220a20207d2c0a20202274797065223a2022726566756e642e63726561746564220a7d'),
	(8, '\x6823685e83076ea0af8cd4b34521216c536f090542d313b10444ddf8a167071f', '\x7b2274797065223a22666574636865642e726566756e64222c226163636f756e74223a6e756c6c2c2264617461223a7b226f626a656374223a7b226964223a2272655f646266323030613233643764633232646239383030653665222c226f626a656374223a22726566756e64222c22616d6f756e74223a323030302c2263726561746564223a313739383739363030392c2263757272656e6379223a22757364222c2262616c616e63655f7472616e73616374696f6e223a2274786e5f356166643661623362626538343830396336353964326464222c22636861726765223a2263685f313934396233353439303364383265383435613737343135222c226d65746164617461223a7b2274616c6c79676174655f72657175657374223a227265715f653366303730366665633834343233303431373132636334227d2c227061796d656e745f696e74656e74223a2270695f663134346437383662626635336435323666326263386165222c22737461747573223a22737563636565646564222c22726561736f6e223a6e756c6c2c22726563656970745f6e756d626572223a6e756c6c2c22736f757263655f7472616e736665725f726576657273616c223a6e756c6c2c227472616e736665725f726576657273616c223a6e756c6c7d7d7d'),
	(9, '\x2d3f3a07eec50717d16a26a190c51e7c23e6805e36a0dce833652b81356aa8ad', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a2238625a533937692b614644376c4e786b2b354c4d41436f3258436c6d756a6e4e41445669526e66533435493d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a313030307d2c226576656e74436f6465223a22415554484f5249534154494f4e222c226576656e7444617465223a22323032362d31302d30345430393a33333a31342b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a226f726465723a39313337414536323946222c227073705265666572656e6365223a2239313337414536323946344145464633222c22726561736f6e223a22222c2273756363657373223a2274727565222c227061796d656e744d6574686f64223a2276697361227d7d5d7d'),
	(10, '\x3d8024596ae1d81fa8050627b0a16a06caac5c5d179d290047f29d02b64d515b', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a227650307a59586a71794c6a67596d414b597156746173347935656c5763313439626475763771707949644d3d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a3130307d2c226576656e74436f6465223a22524546554e44222c226576656e7444617465223a22323032362d31302d30345430393a33333a31342b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a226f726465723a39313337414536323946222c227073705265666572656e6365223a2233383833364636373133453443433641222c22726561736f6e223a22222c2273756363657373223a2274727565222c226f726967696e616c5265666572656e6365223a2239313337414536323946344145464633222c227061796d656e744d6574686f64223a2276697361227d7d5d7d'),
	(11, '\xe21080f7bee0f6e4efc14de9e1ef334cb80309d57e52ac145d76a142df3050d5', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a22495757483061614259582b5047614a73626c55576f5845494543545967334a535938696a566a43733269383d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d30355430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30342e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30342e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(12, '\xe3e7cf3fd82c6dd7cd8abe08e4681fca4b4dd6776a7daf650cdc937e0b91b8b0', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a22694c4a4f514a735a6c6d4651767a6d6b373375527156503346522b4c352b7646396a5a6a4d45637855316f3d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d30365430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30352e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30352e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(13, '\xbef7c3fdc574eb9d165ee9b859581e5bc6029d2b776629f1e3cc7f7f4e2b96a3', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a22456443426561524441732f796f6a5773522f4b47517671456450476442775a656d46543430567941624e453d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d30375430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30362e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30362e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(14, '\xf909da30d46de48bd300d233c24fd8ed0d2db7e80acdf9ba84e097f5c8eaf5cb', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a2275746a426f7565673159573758446171745066444d2f5a653479786e3933424c6c4d3950574236614a55453d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d30385430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30372e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30372e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(15, '\x0cabc0b7dfb20d79f6478153129ce8199e4e4de6d812f9c14e6d25430f7fab90', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a22597042686f306c33774644772b51445647765349693544624777655364727175575066764b534c4c772b343d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d30395430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30382e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30382e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(16, '\x407e45d574b8be1292e21c19fd423c4c25e3b1c455f4ec1d1a38ff051cbc1237', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a224556786a6c3377664b32503963522f64634245733939554b5a4874556e3574577542314b556d744f4277513d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d31305430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30392e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f30392e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(17, '\xa139803446950f571b6fbef12c5bf0ccf0ea439db3efcedc7dde1de42e1b13dc', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a22432b77613768744f597638445137724d2f6e4576703034436c7837736137707769434a426b54502f5361673d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d31315430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31302e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31302e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(18, '\x9e0452fe152518b31ddd4b022f376b48a9aa5b1b4a18e452f4e3a3af1b0b318a', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a224c516f376a6338716d3344684f58777344443139674d5950496c7935684a464a5053684d6b334b6a6e794d3d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d30365430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a22736574746c656d656e745f64657461696c5f7265706f72745f62617463685f312e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f736574746c656d656e745f64657461696c5f7265706f72745f62617463685f312e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(19, '\xe119d9b7fede708f625e317b045fab7b1247b12bf6b60c779758b275e0a5ad50', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a224c6447513475684a6337594f5367376c6930524a7870555871715a2b544c6c374c2b774937724d764c62733d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a343030307d2c226576656e74436f6465223a22415554484f5249534154494f4e222c226576656e7444617465223a22323032362d31302d31315430393a33333a31342b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a226f726465723a34423443443238383537222c227073705265666572656e6365223a2234423443443238383537454435343732222c22726561736f6e223a22222c2273756363657373223a2274727565222c227061796d656e744d6574686f64223a2276697361227d7d5d7d'),
	(20, '\x8a01c57305c44863bf3d6b2469d9be900fec92a5636d344dc0b314983f6b159f', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a2244506c3259752b2f2f615337683836394845447a6750546e6a3365455a77514b5042636e58413555487a733d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a323030307d2c226576656e74436f6465223a22415554484f5249534154494f4e222c226576656e7444617465223a22323032362d31302d31315430393a33333a31342b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a226f726465723a42303244334344424632222c227073705265666572656e6365223a2242303244334344424632354437463744222c22726561736f6e223a22222c2273756363657373223a2274727565222c227061796d656e744d6574686f64223a2276697361227d7d5d7d'),
	(21, '\x45b0fe5614f10a7eee8dc5a11b77e21395d9e97a3088ae7324250000b4884e54', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a2279494830646b357852556935754b4f6f6c457a754b466e6d35334f4c4b347359313758422f3532676341493d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d31325430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31312e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31312e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(22, '\x6aa1381d8af6a5e8f85846bab3d8fe992369ad79938f4364b36605169018560f', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a22434b7238484664695a312b6c6a4644746d5a487444784e494a4e75323949572b6b694c2b33636e73324a633d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d31335430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31322e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31322e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(23, '\x4d24c09eb272211bd6d3e6a97865036c8ef30c13d96b526733f313cd9540f0e3', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a2254746e5852676c71544549344f6f4f4a7259587472304a544c77496a4b676d5564467646497a586475346f3d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d31345430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31332e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31332e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(24, '\xb731a6546bcb4f7cd8b29a80e48d39c6acde14c80367cc6741e96b82b65cd7fd', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a226f414973594a35756d77513573715a6d34776a517a434f466346314a3074736e70685a656b4678747756633d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d31355430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31342e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31342e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(25, '\x451b93b8e5269dc14d2145a684d37f8a94280ba048f29f3986676d6a512f470b', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a2246535a3764614c413938504e44732b4c4e4a6f497661332b45314263424d384142695577584d4b643536303d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d31365430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31352e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31352e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(26, '\x016406e14070b0163681178546fb0ad7ac7c4f908bddec3d6ebfc1aa3ede7cf7', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a2232582b50465469487532397546634230733643713236716d326b70794c62537a336a6343782b4a776e456b3d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d31375430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31362e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31362e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(27, '\xff91dae35bf9c1e721a96c8d006ee53d2ebf8580facf6379f250055b7d04ca84', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a224851594843422b436f6d5673384e52316d74327174462f66386c7972326f7a4a5754472f6c7741424257413d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d31385430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a227061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31372e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f7061796d656e74735f6163636f756e74696e675f7265706f72745f323032365f31305f31372e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(28, '\xc26cf04efadf25b0a1bc293211762b6b0805f92eb200a070b4d9c9a7104041ea', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a22554e3954704f6a686b4c534d42487153704f30396e2f444c48356f686c5471557058326147427947506c303d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a307d2c226576656e74436f6465223a225245504f52545f415641494c41424c45222c226576656e7444617465223a22323032362d31302d31335430303a30303a30302b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a22222c227073705265666572656e6365223a22736574746c656d656e745f64657461696c5f7265706f72745f62617463685f322e637376222c22726561736f6e223a2268747470733a2f2f7265706f7274732e696e76616c69642f7265706f7274732f646f776e6c6f61642f4d65726368616e744163636f756e742f53696d756c6174656453686f7045434f4d2f736574746c656d656e745f64657461696c5f7265706f72745f62617463685f322e637376222c2273756363657373223a2274727565227d7d5d7d'),
	(29, '\x93ef7f01a16d06e7ebb5b75c31b72a5f286743627ea62015ee3321aed6e1e316', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a22644c61554f3842515a4b695050324857304f627750794b6878506a61614975494a56484c42412f7347564d3d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a3730307d2c226576656e74436f6465223a22415554484f5249534154494f4e222c226576656e7444617465223a22323032362d31302d31385430393a33333a31342b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a226f726465723a36463033353337393746222c227073705265666572656e6365223a2236463033353337393746413641313230222c22726561736f6e223a22222c2273756363657373223a2274727565222c227061796d656e744d6574686f64223a2276697361227d7d5d7d'),
	(30, '\x5c40e2752ad513b4d7aa14696ef012bcc23325ae177d53d8bd5fa7b85b5e6482', '\x7b226c697665223a2266616c7365222c226e6f74696669636174696f6e4974656d73223a5b7b224e6f74696669636174696f6e526571756573744974656d223a7b226164646974696f6e616c44617461223a7b22686d61635369676e6174757265223a22664a363445674e76755653654366726b32576b6a4374763454537435496634386e53437648685a316546553d227d2c22616d6f756e74223a7b2263757272656e6379223a22455552222c2276616c7565223a3830307d2c226576656e74436f6465223a22415554484f5249534154494f4e222c226576656e7444617465223a22323032362d31302d31385430393a33333a31342b30303a3030222c226d65726368616e744163636f756e74436f6465223a2253696d756c6174656453686f7045434f4d222c226d65726368616e745265666572656e6365223a226f726465723a43383933333746383032222c227073705265666572656e6365223a2243383933333746383032343031303534222c22726561736f6e223a22222c2273756363657373223a2274727565222c227061796d656e744d6574686f64223a2276697361227d7d5d7d');
INSERT INTO public.entries VALUES
	(1, 1, 1, 10000, 3, 'seller', 'USD', 'capture', '\x54fec8c38b3b5bd6037c196a747516d59891560d4ee7acc28f202dd43673d670'),
	(1, 1, 1, -10000, 2, 'seller', 'USD', 'capture', '\x2fb71e3d4ca8df39399f6d9cf644e9ccf588b653cd5adc8f7278aa6fdfd143d3'),
	(2, 1, 1, 250, 2, 'seller', 'USD', 'fee', '\xe018eacfc93fd62195639f18faec6675606cf611171724d7ce6a1cac8d0efcc1'),
	(1, 1, 1, -250, 1, 'seller', 'USD', 'fee', '\x5f14866e4f385360ec34126137ad1228511002c31ca8f1305239c0345a88a0b9'),
	(2, 2, 1, -2000, 3, 'seller', 'USD', 'refund', '\x06b085ea2441c1ca7f26109c2ddcef981c52de33acecac55b1ca0a2586bfcdca'),
	(3, 2, 1, 2000, 2, 'seller', 'USD', 'refund', '\x26f534a7f74ab5a4230639e7f00fa9f0b5f4cea08a8a4e1e90f2ff67aadb7b50'),
	(1, 3, 2, 1000, 5, 'default', 'EUR', 'capture', '\xa51e9424753ac60eef63d5dbe7d984c593a9b4f7930e5ac007c6901a0d4dfd2f'),
	(1, 3, 2, -1000, 4, 'default', 'EUR', 'capture', '\x4376d952395200b4a60193edb75391355383f42cee9df27b5f6829ca2ba914c7'),
	(2, 4, 2, -100, 5, 'default', 'EUR', 'refund', '\x51c057c387c9ca1dda9b7ccd16dbcac4895669e04d7f204e9d5e51299ee1be1b'),
	(2, 4, 2, 100, 4, 'default', 'EUR', 'refund', '\xbf0bcc8b9ce232fa41e4ab02b21126810e2648256ac963721565db3da8abc384'),
	(1, 5, NULL, 10, 7, 'default', 'EUR', 'processor_fee', '\x3c10f66e45370b19a648fd2642bab07aa332ffa6b6cb22d675321006f62a1a76'),
	(3, 5, NULL, -10, 5, 'default', 'EUR', 'processor_fee', '\xe25f43476b202913adbc866faf6129d003a6ec1f96dd0ded9f9a9b8e8185c042'),
	(4, 6, NULL, -11, 5, 'default', 'EUR', 'fee', '\xb98e6176a57acf60b81414b0d6af4f24f1767234c34ceb86db245e04c4c6e247'),
	(2, 6, NULL, 11, 7, 'default', 'EUR', 'fee', '\x199e53c0d8a44359c8112f035c500eb5cbe2b67dd4c2b5957153c1ac0e0296ce'),
	(5, 6, NULL, -879, 5, 'default', 'EUR', 'payout', '\x204ec713db4d89985e99a6eedf3748a8c8f86757cc2cb5eb1ea0b7d33a727a1e'),
	(1, 6, NULL, 879, 6, 'default', 'EUR', 'payout', '\xe6b00febd9e46c5e59dc78b5243db640a9eec6dea8045c17bde12fb67217f717'),
	(3, 7, NULL, 900, 4, 'default', 'EUR', 'payout', '\x24b1ba1d74e9628a7ad8662e6137a84841c3f8beff5d9a3aa17c2c3a89961f7f'),
	(1, 7, NULL, -900, 8, 'default', 'EUR', 'payout', '\x44a15ed98d8eaeea3ffd7ebdb6e61bc5a5c8bcebd7b312a94ce1a3afb00dd452'),
	(2, 8, NULL, 900, 8, 'default', 'EUR', 'payout', '\xff4c177ec4c8efbe9907087fef695ef6887452c0b097fe2f34366fe9a4eefe30'),
	(1, 8, NULL, -900, 9, 'default', 'EUR', 'payout', '\x1f2597ed6e8bdf66bfc3912b92e217736b10677233171b9cb0e249a235fa595b'),
	(6, 9, 3, 4000, 5, 'default', 'EUR', 'capture', '\xd431b363c8cee173f10a7ebf7f31e76e6ba8074d45d6e40f2da5ff16d1fc6602'),
	(4, 9, 3, -4000, 4, 'default', 'EUR', 'capture', '\xb3d8b095ab9416389cbb9e071ade0f7c3c096411802c3bf24d742fc83f638fee'),
	(7, 10, 4, 2000, 5, 'default', 'EUR', 'capture', '\x30ccbe4b9d9cf319323759b8bc2a873b5740e8894adce9fa8c3bd7647477442a'),
	(5, 10, 4, -2000, 4, 'default', 'EUR', 'capture', '\x313da35cdb7ac2c87d881c6f62e22f9543176d35936bb038b80e96b10a3928ab'),
	(3, 11, NULL, 61, 7, 'default', 'EUR', 'processor_fee', '\x0f66a8e29767910584ff34c345a1c129f740466b7abe9506ba8a4ad9910a8983'),
	(8, 11, NULL, -61, 5, 'default', 'EUR', 'processor_fee', '\x3fbb2cb84ce38c09dfcc0aa22e0f16854663a1166efadd90521cbcc1ae26f842'),
	(9, 12, NULL, -22, 5, 'default', 'EUR', 'fee', '\x490be225250c3c46bbc98c5258dc5d7d0d0067180f4117ef072cd2188d143f7b'),
	(4, 12, NULL, 22, 7, 'default', 'EUR', 'fee', '\x2d9cecf0f8943b7b2c6a7176607fa906851d5cb616443add17e6c8cf64ddfb45'),
	(10, 12, NULL, -5918, 5, 'default', 'EUR', 'payout', '\xd0d61782d1a1b93d08435caf9aeeb0018b9a20f8e02bc0831b5cb42001cd8561'),
	(2, 12, NULL, 5918, 6, 'default', 'EUR', 'payout', '\x12275f4e80af27f27026c8a3fdc65d2235743f06adca8749b7c97a6303642775'),
	(6, 13, NULL, 4000, 4, 'default', 'EUR', 'payout', '\xc5c4fda57c0ec5c64638c50fca8b220d5dbe87dee4664d5ae2f5c9a096b88a4e'),
	(3, 13, NULL, -4000, 8, 'default', 'EUR', 'payout', '\x917016004c7c88925dad82dd7a8bb9015049dc24f7800cfd36f7e621d87d304c'),
	(11, 14, 5, 700, 5, 'default', 'EUR', 'capture', '\x4d0036c752f8325c3b187f733fadbc8baa300b968bb7632273704c34e4c615e5'),
	(7, 14, 5, -700, 4, 'default', 'EUR', 'capture', '\x63c85073f2f2688f2105f3a3211598900108511f66d0c5de3b9535282838a8dc');
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES
	(1, 'shop', 'B02D3CDBF25D7F7D', 'fee_gross_net', 'B02D3CDBF25D7F7D', 'default', 'order:B02D3CDBF2', 'break', true, 'EUR', 1981, 1980, NULL, 'Settled row: gross 20.01 less fees 0.20 is not its net 19.80; captured: ours 20.00, the settlement report 20.01', false, 1, 'open', '2027-01-01 09:33:32.0041+00', '2027-01-01 09:33:32.0041+00', NULL, NULL, NULL, false);
INSERT INTO public.findings_changes DEFAULT VALUES;
INSERT INTO public.findings_totals VALUES
	('-infinity', '{}');
INSERT INTO public.gate_signals OVERRIDING SYSTEM VALUE VALUES
	(1, 'shop', 'B02D3CDBF25D7F7D');
INSERT INTO public.imports OVERRIDING SYSTEM VALUE VALUES
	(1, 'shop', 'B', 'adyen_settlement_details', 'b.csv', '2027-01-01 09:33:30.646855+00', NULL, true),
	(2, 'shop', 'B', 'adyen_settlement_details', 'b.csv', '2027-01-01 09:33:31.698843+00', NULL, true);
INSERT INTO public.journals VALUES
	(1, 1, 1, '2027-01-01 09:33:28.794063+00', '2027-01-01', 'seller', ''),
	(2, 1, 8, '2027-01-01 09:33:29.571318+00', '2027-01-01', 'seller', ''),
	(3, 2, 9, '2027-01-01 09:33:30.051275+00', '2026-10-04', 'default', ''),
	(4, 2, 10, '2027-01-01 09:33:30.051275+00', '2026-10-04', 'default', ''),
	(5, NULL, NULL, '2027-01-01 09:33:30.646855+00', '2026-10-04', 'default', 'import of b.csv'),
	(6, NULL, NULL, '2027-01-01 09:33:30.646855+00', '2026-10-06', 'default', 'import of b.csv'),
	(7, NULL, NULL, '2027-01-01 09:33:31.153708+00', '2027-01-01', 'default', 'payout 57AB634F09DD4CD19334590D02FE3114 instructed'),
	(8, NULL, NULL, '2027-01-01 09:33:31.44339+00', '2027-01-01', 'default', 'payout 57AB634F09DD4CD19334590D02FE3114 paid'),
	(9, 3, 19, '2027-01-01 09:33:31.563463+00', '2026-10-11', 'default', ''),
	(10, 4, 20, '2027-01-01 09:33:31.563463+00', '2026-10-11', 'default', ''),
	(11, NULL, NULL, '2027-01-01 09:33:31.698843+00', '2026-10-11', 'default', 'import of b.csv'),
	(12, NULL, NULL, '2027-01-01 09:33:31.698843+00', '2026-10-13', 'default', 'import of b.csv'),
	(13, NULL, NULL, '2027-01-01 09:33:32.173846+00', '2027-01-01', 'default', 'payout B5AACF76E82B482481E57BFBD5A3BD4E instructed'),
	(14, 5, 29, '2027-01-01 09:33:32.428196+00', '2026-10-18', 'default', '');
INSERT INTO public.merchant_terms OVERRIDING SYSTEM VALUE VALUES
	(1, 'seller', '1970-01-01 00:00:00+00', '{"fee": {"basis_points": 250}}');
INSERT INTO public.merchants VALUES
	('default', 'House', 'us', '2026-10-03', 'UTC', '00:00:00', NULL, 0, '{}'),
	('seller', 'seller', 'provider', NULL, 'UTC', '00:00:00', NULL, 0, '{}');
INSERT INTO public.migrations VALUES
	(1, '2027-01-01 09:33:19.603752+00'),
	(2, '2027-01-01 09:33:19.603752+00'),
	(3, '2027-01-01 09:33:19.603752+00'),
	(4, '2027-01-01 09:33:19.603752+00'),
	(5, '2027-01-01 09:33:19.603752+00'),
	(6, '2027-01-01 09:33:19.603752+00'),
	(7, '2027-01-01 09:33:19.603752+00'),
	(8, '2027-01-01 09:33:19.603752+00'),
	(9, '2027-01-01 09:33:19.603752+00'),
	(10, '2027-01-01 09:33:19.603752+00');
INSERT INTO public.operator_links VALUES
	('\x3c8b51d82a8b50bec5ee31c480a64cb57b1456530fdfd526175dbadd822d5376', 1, '2027-01-02 09:33:22.95852+00');
INSERT INTO public.operators OVERRIDING SYSTEM VALUE VALUES
	(1, 'treasurer', 'admin', NULL, false, '2027-01-01 09:33:22.95852+00', NULL);
INSERT INTO public.payments VALUES
	(1, 1, 1, 1798796008, 10000, 10000, 2000, 0, 0, 0, 0, 250, 0, false, false, 'pi_f144d786bbf53d526f2bc8ae', 'us', 'USD', 'partially_refunded', 'seller', '', NULL, NULL, 1, NULL, 'card', NULL, '[["authorized_total","ch_1949b354903d82e845a77415",10000,"USD",1798796008,"",1],["captured_total","",10000,"USD",1798796008,"",1],["routed","seller",0,"",0,"",1],["captured_total","ch_1949b354903d82e845a77415",10000,"USD",1798796008,"",5],["refunded","re_dbf200a23d7dc22db9800e6e",2000,"USD",1798796009,"",8],["refunded_total","ch_1949b354903d82e845a77415",2000,"USD",1798796009,"",6]]'),
	(2, 1, 1, 1791106394, 1000, 1000, 100, 0, 0, 0, 0, 0, 0, false, false, '9137AE629F4AEFF3', 'shop', 'EUR', 'partially_refunded', 'default', 'SimulatedShopECOM', NULL, NULL, 0, 'order:9137AE629F', 'visa', NULL, '[["authorized","9137AE629F4AEFF3",1000,"EUR",1791106394,"automatic",9],["refunded","38836F6713E4CC6A",100,"EUR",1791106394,"",10]]'),
	(3, 2, 2, 1791711194, 4000, 4000, 0, 0, 0, 0, 0, 0, 0, false, false, '4B4CD28857ED5472', 'shop', 'EUR', 'captured', 'default', 'SimulatedShopECOM', NULL, NULL, 0, 'order:4B4CD28857', 'visa', NULL, '[["authorized","4B4CD28857ED5472",4000,"EUR",1791711194,"automatic",19]]'),
	(4, 2, 2, 1791711194, 2000, 2000, 0, 0, 0, 0, 0, 0, 0, false, false, 'B02D3CDBF25D7F7D', 'shop', 'EUR', 'captured', 'default', 'SimulatedShopECOM', NULL, NULL, 0, 'order:B02D3CDBF2', 'visa', NULL, '[["authorized","B02D3CDBF25D7F7D",2000,"EUR",1791711194,"automatic",20]]'),
	(5, 3, 3, 1792315994, 700, 700, 0, 0, 0, 0, 0, 0, 0, false, false, '6F0353797FA6A120', 'shop', 'EUR', 'captured', 'default', 'SimulatedShopECOM', NULL, NULL, 0, 'order:6F0353797F', 'visa', NULL, '[["authorized","6F0353797FA6A120",700,"EUR",1792315994,"automatic",29]]');
INSERT INTO public.payout_accounts VALUES
	('default', '{"iban": "NL91ABNA0417164300", "holder": "House"}', 1);
INSERT INTO public.payouts OVERRIDING SYSTEM VALUE VALUES
	(2, 'B5AACF76E82B482481E57BFBD5A3BD4E', 2, 'default', 4000, 'EUR', 4000, 'EUR', NULL, 1, '\x3c3f786d6c2076657273696f6e3d27312e302720656e636f64696e673d275554462d38273f3e0a3c446f63756d656e7420786d6c6e733d2275726e3a69736f3a7374643a69736f3a32303032323a746563683a7873643a7061696e2e3030312e3030312e3039223e0a20203c4373746d72436474547266496e69746e3e0a202020203c4772704864723e0a2020202020203c4d736749643e42354141434637364538324234383234383145353742464244354133424434453c2f4d736749643e0a2020202020203c4372654474546d3e323032372d30312d30315430393a33333a33325a3c2f4372654474546d3e0a2020202020203c4e624f665478733e313c2f4e624f665478733e0a2020202020203c4374726c53756d3e34302e30303c2f4374726c53756d3e0a2020202020203c496e6974675074793e0a20202020202020203c4e6d3e506c6174666f726d3c2f4e6d3e0a2020202020203c2f496e6974675074793e0a202020203c2f4772704864723e0a202020203c506d74496e663e0a2020202020203c506d74496e6649643e42354141434637364538324234383234383145353742464244354133424434453c2f506d74496e6649643e0a2020202020203c506d744d74643e5452463c2f506d744d74643e0a2020202020203c42746368426f6f6b673e66616c73653c2f42746368426f6f6b673e0a2020202020203c4e624f665478733e313c2f4e624f665478733e0a2020202020203c4374726c53756d3e34302e30303c2f4374726c53756d3e0a2020202020203c506d745470496e663e0a20202020202020203c5376634c766c3e0a202020202020202020203c43643e534550413c2f43643e0a20202020202020203c2f5376634c766c3e0a2020202020203c2f506d745470496e663e0a2020202020203c52657164457863746e44743e0a20202020202020203c44743e323032372d30312d30313c2f44743e0a2020202020203c2f52657164457863746e44743e0a2020202020203c446274723e0a20202020202020203c4e6d3e506c6174666f726d3c2f4e6d3e0a2020202020203c2f446274723e0a2020202020203c44627472416363743e0a20202020202020203c49643e0a202020202020202020203c4942414e3e444538393337303430303434303533323031333030303c2f4942414e3e0a20202020202020203c2f49643e0a2020202020203c2f44627472416363743e0a2020202020203c446274724167743e0a20202020202020203c46696e496e73746e49643e0a202020202020202020203c4f7468723e0a2020202020202020202020203c49643e4e4f5450524f56494445443c2f49643e0a202020202020202020203c2f4f7468723e0a20202020202020203c2f46696e496e73746e49643e0a2020202020203c2f446274724167743e0a2020202020203c4368726742723e534c45563c2f4368726742723e0a2020202020203c4364745472665478496e663e0a20202020202020203c506d7449643e0a202020202020202020203c496e73747249643e42354141434637364538324234383234383145353742464244354133424434453c2f496e73747249643e0a202020202020202020203c456e64546f456e6449643e42354141434637364538324234383234383145353742464244354133424434453c2f456e64546f456e6449643e0a20202020202020203c2f506d7449643e0a20202020202020203c416d743e0a202020202020202020203c496e737464416d74204363793d22455552223e34302e30303c2f496e737464416d743e0a20202020202020203c2f416d743e0a20202020202020203c436474723e0a202020202020202020203c4e6d3e486f7573653c2f4e6d3e0a20202020202020203c2f436474723e0a20202020202020203c43647472416363743e0a202020202020202020203c49643e0a2020202020202020202020203c4942414e3e4e4c393141424e41303431373136343330303c2f4942414e3e0a202020202020202020203c2f49643e0a20202020202020203c2f43647472416363743e0a20202020202020203c526d74496e663e0a202020202020202020203c55737472643e536574746c656d656e742032206f6620323032372d30312d303220666f722064656661756c743c2f55737472643e0a20202020202020203c2f526d74496e663e0a2020202020203c2f4364745472665478496e663e0a202020203c2f506d74496e663e0a20203c2f4373746d72436474547266496e69746e3e0a3c2f446f63756d656e743e0a', 'pending', NULL, true, 0, false, '2027-01-01 09:33:32.173846+00', NULL, NULL, NULL),
	(1, '57AB634F09DD4CD19334590D02FE3114', 1, 'default', 900, 'EUR', 900, 'EUR', NULL, 1, '\x3c3f786d6c2076657273696f6e3d27312e302720656e636f64696e673d275554462d38273f3e0a3c446f63756d656e7420786d6c6e733d2275726e3a69736f3a7374643a69736f3a32303032323a746563683a7873643a7061696e2e3030312e3030312e3039223e0a20203c4373746d72436474547266496e69746e3e0a202020203c4772704864723e0a2020202020203c4d736749643e35374142363334463039444434434431393333343539304430324645333131343c2f4d736749643e0a2020202020203c4372654474546d3e323032372d30312d30315430393a33333a33315a3c2f4372654474546d3e0a2020202020203c4e624f665478733e313c2f4e624f665478733e0a2020202020203c4374726c53756d3e392e30303c2f4374726c53756d3e0a2020202020203c496e6974675074793e0a20202020202020203c4e6d3e506c6174666f726d3c2f4e6d3e0a2020202020203c2f496e6974675074793e0a202020203c2f4772704864723e0a202020203c506d74496e663e0a2020202020203c506d74496e6649643e35374142363334463039444434434431393333343539304430324645333131343c2f506d74496e6649643e0a2020202020203c506d744d74643e5452463c2f506d744d74643e0a2020202020203c42746368426f6f6b673e66616c73653c2f42746368426f6f6b673e0a2020202020203c4e624f665478733e313c2f4e624f665478733e0a2020202020203c4374726c53756d3e392e30303c2f4374726c53756d3e0a2020202020203c506d745470496e663e0a20202020202020203c5376634c766c3e0a202020202020202020203c43643e534550413c2f43643e0a20202020202020203c2f5376634c766c3e0a2020202020203c2f506d745470496e663e0a2020202020203c52657164457863746e44743e0a20202020202020203c44743e323032372d30312d30313c2f44743e0a2020202020203c2f52657164457863746e44743e0a2020202020203c446274723e0a20202020202020203c4e6d3e506c6174666f726d3c2f4e6d3e0a2020202020203c2f446274723e0a2020202020203c44627472416363743e0a20202020202020203c49643e0a202020202020202020203c4942414e3e444538393337303430303434303533323031333030303c2f4942414e3e0a20202020202020203c2f49643e0a2020202020203c2f44627472416363743e0a2020202020203c446274724167743e0a20202020202020203c46696e496e73746e49643e0a202020202020202020203c4f7468723e0a2020202020202020202020203c49643e4e4f5450524f56494445443c2f49643e0a202020202020202020203c2f4f7468723e0a20202020202020203c2f46696e496e73746e49643e0a2020202020203c2f446274724167743e0a2020202020203c4368726742723e534c45563c2f4368726742723e0a2020202020203c4364745472665478496e663e0a20202020202020203c506d7449643e0a202020202020202020203c496e73747249643e35374142363334463039444434434431393333343539304430324645333131343c2f496e73747249643e0a202020202020202020203c456e64546f456e6449643e35374142363334463039444434434431393333343539304430324645333131343c2f456e64546f456e6449643e0a20202020202020203c2f506d7449643e0a20202020202020203c416d743e0a202020202020202020203c496e737464416d74204363793d22455552223e392e30303c2f496e737464416d743e0a20202020202020203c2f416d743e0a20202020202020203c436474723e0a202020202020202020203c4e6d3e486f7573653c2f4e6d3e0a20202020202020203c2f436474723e0a20202020202020203c43647472416363743e0a202020202020202020203c49643e0a2020202020202020202020203c4942414e3e4e4c393141424e41303431373136343330303c2f4942414e3e0a202020202020202020203c2f49643e0a20202020202020203c2f43647472416363743e0a20202020202020203c526d74496e663e0a202020202020202020203c55737472643e536574746c656d656e742031206f6620323032372d30312d303120666f722064656661756c743c2f55737472643e0a20202020202020203c2f526d74496e663e0a2020202020203c2f4364745472665478496e663e0a202020203c2f506d74496e663e0a20203c2f4373746d72436474547266496e69746e3e0a3c2f446f63756d656e743e0a', 'paid', NULL, false, 1, false, '2027-01-01 09:33:31.153708+00', '2027-01-01 09:33:31.236985+00', '2027-01-01', NULL);
INSERT INTO public.periods VALUES
	('shop', 'B', 'SimulatedShopECOM', '2026-10-04 09:33:14+00', '2026-10-04 09:48:14+00', 1, true),
	('shop', 'B', 'SimulatedShopECOM', '2026-10-04 09:33:14+00', '2026-10-06 00:00:00+00', 1, false),
	('shop', 'B', 'SimulatedShopECOM', '2026-10-11 09:33:14+00', '2026-10-13 00:00:00+00', 2, false),
	('shop', 'B', 'SimulatedShopECOM', '2026-10-11 09:33:14+00', '2026-10-11 09:48:14+00', 2, true);
INSERT INTO public.report_rows VALUES
	('2026-10-04 09:33:14+00', 1, 'B', 'shop', '9137AE629F4AEFF3', 'refund', 'EUR', -100, -100, 0, -100, 'EUR', NULL, '9137AE629F4AEFF3:Refunded:38836F6713E4CC6A:1', 'Refunded', 'SimulatedShopECOM', '38836F6713E4CC6A', 'order:9137AE629F', 'visa', 'SimulatedShopECOM/1'),
	('2026-10-04 09:33:14+00', 1, 'B', 'shop', '9137AE629F4AEFF3', 'capture', 'EUR', 1000, 1000, 10, 990, 'EUR', NULL, '9137AE629F4AEFF3:Settled:D6886C86F0E83607:1', 'Settled', 'SimulatedShopECOM', 'D6886C86F0E83607', 'order:9137AE629F', 'visa', 'SimulatedShopECOM/1'),
	('2026-10-06 00:00:00+00', 1, 'B', 'shop', NULL, 'fee', NULL, NULL, -11, 0, -11, 'EUR', NULL, 'SimulatedShopECOM:1:Fee:Fee E4B109D51C1507E4:EUR', 'Fee', 'SimulatedShopECOM', 'Fee E4B109D51C1507E4', NULL, NULL, 'SimulatedShopECOM/1'),
	('2026-10-06 00:00:00+00', 1, 'B', 'shop', NULL, 'payout', NULL, NULL, -879, 0, -879, 'EUR', NULL, 'SimulatedShopECOM:1:MerchantPayout:TX9150538685XT batch 1, SimulatedShopECOM:EUR', 'MerchantPayout', 'SimulatedShopECOM', 'TX9150538685XT', NULL, NULL, 'SimulatedShopECOM/1'),
	('2026-10-11 09:33:14+00', 2, 'B', 'shop', '4B4CD28857ED5472', 'capture', 'EUR', 4000, 4000, 40, 3960, 'EUR', NULL, '4B4CD28857ED5472:Settled:037574363C32DF70:2', 'Settled', 'SimulatedShopECOM', '037574363C32DF70', 'order:4B4CD28857', 'visa', 'SimulatedShopECOM/2'),
	('2026-10-11 09:33:14+00', 2, 'B', 'shop', 'B02D3CDBF25D7F7D', 'capture', 'EUR', 2001, 2001, 20, 1980, 'EUR', NULL, 'B02D3CDBF25D7F7D:Settled:9C62810FC4C9F3B7:2', 'Settled', 'SimulatedShopECOM', '9C62810FC4C9F3B7', 'order:B02D3CDBF2', 'visa', 'SimulatedShopECOM/2'),
	('2026-10-13 00:00:00+00', 2, 'B', 'shop', NULL, 'fee', NULL, NULL, -22, 0, -22, 'EUR', NULL, 'SimulatedShopECOM:2:Fee:Fee 035EC3FD998FB34B:EUR', 'Fee', 'SimulatedShopECOM', 'Fee 035EC3FD998FB34B', NULL, NULL, 'SimulatedShopECOM/2'),
	('2026-10-13 00:00:00+00', 2, 'B', 'shop', NULL, 'payout', NULL, NULL, -5918, 0, -5918, 'EUR', NULL, 'SimulatedShopECOM:2:MerchantPayout:TX1970739240XT batch 2, SimulatedShopECOM:EUR', 'MerchantPayout', 'SimulatedShopECOM', 'TX1970739240XT', NULL, NULL, 'SimulatedShopECOM/2');
INSERT INTO public.requests OVERRIDING SYSTEM VALUE VALUES
	('req_a1566a055b73125dd3b10ab0', 1, 'payment', 'seller', 'us', 10000, 'USD', 'approved', NULL, 'pi_f144d786bbf53d526f2bc8ae', NULL, '', 'pm_card_visa', 'customer-1', NULL, 0, '2027-01-02 09:33:23.073604+00', NULL, NULL, '{payment_intents,amount=10000&currency=usd&payment_method=pm_card_visa&confirm=true&metadata%5Bcustomer_ref%5D=customer-1&automatic_payment_methods%5Benabled%5D=true&automatic_payment_methods%5Ballow_redirects%5D=never&metadata%5Btallygate_request%5D=req_a1566a055b73125dd3b10ab0}', '2027-01-01 09:33:28.737418+00', NULL, true, NULL, '2027-01-01 09:33:28.320549+00', '2027-01-01 09:33:28.930519+00', 0, '\x0bafe22156d2698c143b86040446d366ead863ba600d5c924f3d15c786ef4057', '\x2bfd7e4db0cf288642bce0bb83f23e7f8fca62438e3fad50ae9f84ba80c05e4b', NULL, NULL),
	('req_e3f0706fec84423041712cc4', 2, 'refund', 'seller', 'us', 2000, 'USD', 'approved', 'req_a1566a055b73125dd3b10ab0', 'pi_f144d786bbf53d526f2bc8ae', 're_dbf200a23d7dc22db9800e6e', '', NULL, NULL, NULL, 10000, NULL, NULL, NULL, '{refunds,payment_intent=pi_f144d786bbf53d526f2bc8ae&amount=2000&metadata%5Btallygate_request%5D=req_e3f0706fec84423041712cc4}', '2027-01-01 09:33:29.518987+00', NULL, true, NULL, '2027-01-01 09:33:29.306949+00', '2027-01-01 09:33:29.651834+00', 0, '\x9208f077a7d17fa7d65905cf66a0c42779f39b34bca507016a0193464c218149', '\x6132ad227291c88eb2dee69b9ae306867a605078058bba3300008fe6cb50baea', NULL, NULL);
INSERT INTO public.retry_budget VALUES
	('2027-01-01 09:33:19.603752+00');
INSERT INTO public.routes VALUES
	('metadata:acme', 'seller');
INSERT INTO public.rules OVERRIDING SYSTEM VALUE VALUES
	(1, '\x4db92669813e76865cbf54df6277e25493649b3602609f0302f17b2209f0ff50', '{"provider":"adyen","livemode":false,"books_from":null,"ignored_prefixes":[],"can_fetch":false,"options":{"capture":"automatic","capture_by_account":{},"capture_by_method":{},"merchant_accounts":[]}}'),
	(2, '\xc023a7aed02bade9db6357707d07833433813a666214bdc47acf5a6009d241b0', '{"provider":"stripe","livemode":false,"books_from":null,"ignored_prefixes":[],"can_fetch":true,"options":{"account":null,"merchant_metadata_key":"merchant","reference_metadata_key":"order_id"}}');
INSERT INTO public.settlement_days VALUES
	('default', '2027-01-02', '2027-01-01 09:48:28.4114+00');
INSERT INTO public.settlement_lines OVERRIDING SYSTEM VALUE VALUES
	(1, 2, 4, -2000, 'withheld', 'held');
INSERT INTO public.settlement_review VALUES
	('2027-01-01 09:34:28.511152+00');
INSERT INTO public.settlements OVERRIDING SYSTEM VALUE VALUES
	(1, 'default', 'EUR', '2027-01-01', 4, 0, 2, 1000, -100, 0, 0, 0, 0, 0, 0, 0, 0, 0, DEFAULT, 'instructed', NULL, '2027-01-01 09:33:31.008405+00', NULL),
	(2, 'default', 'EUR', '2027-01-02', 4, 2, 5, 6000, 0, 0, 0, 0, 0, 0, -2000, 0, 0, 0, DEFAULT, 'instructed', NULL, '2027-01-01 09:33:32.044948+00', '2027-01-01 09:33:32.044948+00');
INSERT INTO public.tally_mark VALUES
	(0, 30, '801');
INSERT INTO public.watched VALUES
	('B02D3CDBF25D7F7D', 'shop', true);
INSERT INTO public.webhook_endpoints OVERRIDING SYSTEM VALUE VALUES
	(1, NULL, 'http://127.0.0.1:9/hooks', '{}', true, 'whsec_LMcVTL1EIVdXaPOwz8ktvJ/VqpEhsG/nqHIpNN2ftSw=', 'whsec_+wlKpXFIT8yD3UkF76PinCTKvUmHGncAjm8MYLi14hs=', '2027-01-02 09:33:32.326872+00', '-infinity', '2027-01-01 09:33:32.267174+00');
INSERT INTO public.webhook_messages VALUES
	(1, 14, '2027-01-01 09:33:32.428196+00', '2027-01-01 09:33:32.460071+00', '2027-01-01 09:33:32.460071+00', NULL, 0, 'pending', NULL, 'payment.updated', 'default', '{"id":"pay_5","provider_ref":"6F0353797FA6A120","connection":"shop","currency":"EUR","authorized":700,"captured":700,"refunded":0,"disputed":0,"status":"captured"}');
INSERT INTO public.withheld VALUES
	(4, 4, 2000, 'held');
SELECT pg_catalog.setval('public.accounts_id_seq', 9, true);
SELECT pg_catalog.setval('public.api_keys_id_seq', 1, true);
SELECT pg_catalog.setval('public.approvals_id_seq', 2, true);
SELECT pg_catalog.setval('public.attempts_id_seq', 2, true);
SELECT pg_catalog.setval('public.audit_id_seq', 16, true);
SELECT pg_catalog.setval('public.bank_lines_id_seq', 1, true);
SELECT pg_catalog.setval('public.bank_rules_id_seq', 1, false);
SELECT pg_catalog.setval('public.bank_statements_id_seq', 1, true);
SELECT pg_catalog.setval('public.bank_statuses_id_seq', 1, true);
SELECT pg_catalog.setval('public.deliveries_id_seq', 30, true);
SELECT pg_catalog.setval('public.errands_id_seq', 1, false);
SELECT pg_catalog.setval('public.findings_id_seq', 1, true);
SELECT pg_catalog.setval('public.gate_signals_id_seq', 1, true);
SELECT pg_catalog.setval('public.gates_to_announce_id_seq', 1, true);
SELECT pg_catalog.setval('public.imports_id_seq', 2, true);
SELECT pg_catalog.setval('public.journal_ids', 14, true);
SELECT pg_catalog.setval('public.merchant_terms_id_seq', 1, true);
SELECT pg_catalog.setval('public.operators_id_seq', 1, true);
SELECT pg_catalog.setval('public.outbox_id_seq', 14, true);
SELECT pg_catalog.setval('public.overrides_id_seq', 1, false);
SELECT pg_catalog.setval('public.payments_id_seq', 5, true);
SELECT pg_catalog.setval('public.payouts_id_seq', 2, true);
SELECT pg_catalog.setval('public.requests_number_seq', 2, true);
SELECT pg_catalog.setval('public.rules_id_seq', 2, true);
SELECT pg_catalog.setval('public.run_requests_id_seq', 1, false);
SELECT pg_catalog.setval('public.runs_id_seq', 1, false);
SELECT pg_catalog.setval('public.settlement_lines_id_seq', 1, true);
SELECT pg_catalog.setval('public.settlements_id_seq', 2, true);
SELECT pg_catalog.setval('public.split_expectations_id_seq', 1, false);
SELECT pg_catalog.setval('public.splits_id_seq', 1, false);
SELECT pg_catalog.setval('public.webhook_endpoints_id_seq', 1, true);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_merchant_name_scope_currency_key UNIQUE (merchant, name, scope, currency);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.aliases
    ADD CONSTRAINT aliases_pkey PRIMARY KEY (alias, connection);
ALTER TABLE ONLY public.announced_holds
    ADD CONSTRAINT announced_holds_pkey PRIMARY KEY (ref, connection);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_once_key UNIQUE (once);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.backfills
    ADD CONSTRAINT backfills_pkey PRIMARY KEY (connection, account, start_at);
ALTER TABLE ONLY public.balance_accounts
    ADD CONSTRAINT balance_accounts_pkey PRIMARY KEY (connection, account);
ALTER TABLE ONLY public.bank_lines
    ADD CONSTRAINT bank_lines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bank_rules
    ADD CONSTRAINT bank_rules_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bank_statements
    ADD CONSTRAINT bank_statements_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bank_statuses
    ADD CONSTRAINT bank_statuses_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bank_statuses
    ADD CONSTRAINT bank_statuses_reference_outcome_code_key UNIQUE (reference, outcome, code);
ALTER TABLE ONLY public.breakers
    ADD CONSTRAINT breakers_pkey PRIMARY KEY (connection);
ALTER TABLE ONLY public.closed_months
    ADD CONSTRAINT closed_months_pkey PRIMARY KEY (last_day);
ALTER TABLE ONLY public.connections
    ADD CONSTRAINT connections_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_identity_connection_key UNIQUE (identity, connection);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.delivery_bodies
    ADD CONSTRAINT delivery_bodies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.delivery_tallies
    ADD CONSTRAINT delivery_tallies_pkey PRIMARY KEY (connection);
ALTER TABLE ONLY public.door_counts
    ADD CONSTRAINT door_counts_pkey PRIMARY KEY (connection, outcome);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (merchant, account_id, seq);
ALTER TABLE ONLY public.errands
    ADD CONSTRAINT errands_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.gate_signals
    ADD CONSTRAINT gate_signals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.gates_to_announce
    ADD CONSTRAINT gates_to_announce_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.handed_over
    ADD CONSTRAINT handed_over_pkey PRIMARY KEY (payment_id);
ALTER TABLE ONLY public.imports
    ADD CONSTRAINT imports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.journals
    ADD CONSTRAINT journals_pkey PRIMARY KEY (merchant, id);
ALTER TABLE ONLY public.merchant_terms
    ADD CONSTRAINT merchant_terms_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.merchants
    ADD CONSTRAINT merchants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.operator_links
    ADD CONSTRAINT operator_links_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.operator_sessions
    ADD CONSTRAINT operator_sessions_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.operators
    ADD CONSTRAINT operators_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.override_findings
    ADD CONSTRAINT override_findings_pkey PRIMARY KEY (finding_id, version, override_id);
ALTER TABLE ONLY public.overrides
    ADD CONSTRAINT overrides_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.overrides
    ADD CONSTRAINT overrides_request_key UNIQUE (request);
ALTER TABLE ONLY public.password_attempts
    ADD CONSTRAINT password_attempts_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.payments
    ADD CONSTRAINT payments_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.payments
    ADD CONSTRAINT payments_ref_connection_key UNIQUE (ref, connection);
ALTER TABLE ONLY public.payout_accounts
    ADD CONSTRAINT payout_accounts_pkey PRIMARY KEY (merchant);
ALTER TABLE ONLY public.payout_gaps
    ADD CONSTRAINT payout_gaps_pkey PRIMARY KEY (connection, payout_ref, currency);
ALTER TABLE ONLY public.payouts
    ADD CONSTRAINT payouts_end_to_end_id_key UNIQUE (end_to_end_id);
ALTER TABLE ONLY public.payouts
    ADD CONSTRAINT payouts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rates
    ADD CONSTRAINT rates_pkey PRIMARY KEY (day, currency, payout_currency);
ALTER TABLE ONLY public.report_rows
    ADD CONSTRAINT report_rows_pkey PRIMARY KEY (key, connection, source);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_idempotency_key_merchant_key UNIQUE (idempotency_key, merchant);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.routes
    ADD CONSTRAINT routes_pkey PRIMARY KEY (route);
ALTER TABLE ONLY public.rules
    ADD CONSTRAINT rules_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.rules
    ADD CONSTRAINT rules_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.run_matches
    ADD CONSTRAINT run_matches_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.run_requests
    ADD CONSTRAINT run_requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_workflow_run_key UNIQUE (workflow_run);
ALTER TABLE ONLY public.settlement_days
    ADD CONSTRAINT settlement_days_pkey PRIMARY KEY (merchant);
ALTER TABLE ONLY public.settlement_lines
    ADD CONSTRAINT settlement_lines_pkey PRIMARY KEY (settlement_id, id);
ALTER TABLE ONLY public.settlements
    ADD CONSTRAINT settlements_merchant_day_currency_key UNIQUE (merchant, day, currency);
ALTER TABLE ONLY public.settlements
    ADD CONSTRAINT settlements_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.split_expectations
    ADD CONSTRAINT split_expectations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.splits
    ADD CONSTRAINT splits_pkey PRIMARY KEY (ref, connection, step, movement);
ALTER TABLE ONLY public.transfers
    ADD CONSTRAINT transfers_pkey PRIMARY KEY (id, connection);
ALTER TABLE ONLY public.watched
    ADD CONSTRAINT watched_pkey PRIMARY KEY (ref, connection);
ALTER TABLE ONLY public.webhook_endpoints
    ADD CONSTRAINT webhook_endpoints_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.webhook_messages
    ADD CONSTRAINT webhook_messages_pkey PRIMARY KEY (endpoint_id, event_id);
ALTER TABLE ONLY public.withheld
    ADD CONSTRAINT withheld_pkey PRIMARY KEY (account_id, payment_id);
CREATE INDEX attempts_connection_finished_at_idx ON public.attempts USING btree (connection, finished_at);
CREATE INDEX attempts_request_idx ON public.attempts USING btree (request);
CREATE INDEX bank_lines_booked_on_entry_amount_idx ON public.bank_lines USING btree (booked_on, entry_amount);
CREATE UNIQUE INDEX bank_lines_one_each_way ON public.bank_lines USING btree (payout, connection, ((amount > 0))) WHERE (payout IS NOT NULL);
CREATE INDEX bank_statements_account_last_day_idx ON public.bank_statements USING btree (account, last_day);
CREATE UNIQUE INDEX bank_statements_once ON public.bank_statements USING btree (format, md5((said)::text));
CREATE INDEX bank_statuses_id_idx ON public.bank_statuses USING btree (id) WHERE (NOT applied);
CREATE INDEX deliveries_set_aside ON public.deliveries USING btree (state, id) WHERE (state = ANY (ARRAY['duplicate'::text, 'ignored'::text, 'parked'::text, 'dead'::text]));
CREATE INDEX deliveries_to_follow_up ON public.deliveries USING btree (workflow_due_at) WHERE ((workflow_due_at IS NOT NULL) AND (state <> ALL (ARRAY['received'::text, 'claimed'::text])));
CREATE INDEX deliveries_unfinished ON public.deliveries USING btree (id) WHERE (state = ANY (ARRAY['received'::text, 'claimed'::text]));
CREATE INDEX deliveries_without_facts ON public.deliveries USING btree (payment_ref) WHERE (state = ANY (ARRAY['duplicate'::text, 'dead'::text]));
CREATE INDEX entries_payment_id_idx ON public.entries USING btree (payment_id);
CREATE INDEX errands_due_at_idx ON public.errands USING btree (due_at);
CREATE UNIQUE INDEX errands_kind_connection_idx ON public.errands USING btree (kind, connection) WHERE recurring;
CREATE INDEX findings_gravest ON public.findings USING btree (array_position(ARRAY['critical'::text, 'break'::text, 'warn'::text, 'info'::text], severity), id) WHERE (state = 'open'::text);
CREATE INDEX findings_holding ON public.findings USING btree (provider_ref, connection, merchant) WHERE ((state = 'open'::text) AND holds);
CREATE INDEX findings_largest ON public.findings USING btree (((- abs((COALESCE(theirs, (0)::bigint) - COALESCE(ours, (0)::bigint))))), id) WHERE (state = 'open'::text);
CREATE UNIQUE INDEX findings_live ON public.findings USING btree (subject, connection, kind) WHERE (state <> 'closed'::text);
CREATE INDEX findings_provider_ref_idx ON public.findings USING btree (provider_ref);
CREATE INDEX findings_state_id_idx ON public.findings USING btree (state, id);
CREATE INDEX imports_connection_source_at_idx ON public.imports USING btree (connection, source, at);
CREATE INDEX merchant_terms_merchant_idx ON public.merchant_terms USING btree (merchant);
CREATE UNIQUE INDEX operators_lower_idx ON public.operators USING btree (lower(name));
CREATE INDEX overrides_expires_at_idx ON public.overrides USING btree (expires_at);
CREATE INDEX payments_by_reference ON public.payments USING btree ("left"(reference, 80) COLLATE "C") WHERE (reference IS NOT NULL);
CREATE INDEX payments_epoch_connection_idx ON public.payments USING btree (epoch, connection);
CREATE INDEX payments_in_reserve ON public.payments USING btree (reserve_until) WHERE (reserve > 0);
CREATE INDEX payments_merchant_began_at_idx ON public.payments USING btree (merchant, began_at);
CREATE INDEX payments_pre_opening ON public.payments USING btree (merchant) WHERE (status = 'pre_opening'::text);
CREATE INDEX payments_uncaptured ON public.payments USING btree (began_at) WHERE (status = ANY (ARRAY['authorized'::text, 'pending'::text]));
CREATE INDEX payouts_merchant_id_idx ON public.payouts USING btree (merchant, id);
CREATE UNIQUE INDEX payouts_one_live_for_a_batch ON public.payouts USING btree (settlement_id) WHERE ((state <> ALL (ARRAY['failed'::text, 'returned'::text])) AND (NOT surplus));
CREATE INDEX payouts_pending ON public.payouts USING btree (created_at) WHERE (state = 'pending'::text);
CREATE INDEX payouts_settlement_id_idx ON public.payouts USING btree (settlement_id);
CREATE INDEX payouts_under_way ON public.payouts USING btree (sent_at) WHERE (state = ANY (ARRAY['sent'::text, 'sent_unknown'::text]));
CREATE INDEX periods_connection_source_idx ON public.periods USING btree (connection, source);
CREATE INDEX report_rows_by_payment ON public.report_rows USING btree (payment_ref) WHERE (starts_with(key, (payment_ref || ':'::text)) IS NOT TRUE);
CREATE INDEX report_rows_payouts ON public.report_rows USING btree (movement_ref) WHERE (kind = 'payout'::text);
CREATE INDEX requests_admitted ON public.requests USING btree (connection) WHERE (admitted_until IS NOT NULL);
CREATE INDEX requests_expiring ON public.requests USING btree (expires_at) WHERE (state = 'received'::text);
CREATE INDEX requests_merchant_number_idx ON public.requests USING btree (merchant, number) WHERE (kind = 'payment'::text);
CREATE INDEX requests_number_idx ON public.requests USING btree (number) WHERE (kind = 'payment'::text);
CREATE INDEX requests_owing ON public.requests USING btree (merchant) WHERE ((kind = 'refund'::text) AND (state = ANY (ARRAY['received'::text, 'submitted'::text, 'unknown'::text])));
CREATE INDEX requests_parent_idx ON public.requests USING btree (parent) WHERE (parent IS NOT NULL);
CREATE INDEX requests_payment_ref_idx ON public.requests USING btree (payment_ref) WHERE (payment_ref IS NOT NULL);
CREATE INDEX requests_provider_ref_idx ON public.requests USING btree (provider_ref) WHERE (provider_ref IS NOT NULL);
CREATE INDEX requests_under_way ON public.requests USING btree (due_at) WHERE ((state <> 'received'::text) AND (due_at IS NOT NULL));
CREATE INDEX requests_unknown ON public.requests USING btree (created_at) WHERE (state = ANY (ARRAY['unknown'::text, 'reversal_pending'::text]));
CREATE INDEX requests_waiting ON public.requests USING btree (connection, priority DESC, number) WHERE (state = 'received'::text);
CREATE INDEX routes_merchant_idx ON public.routes USING btree (merchant);
CREATE INDEX run_requests_waiting ON public.run_requests USING btree (id) WHERE (run_id IS NULL);
CREATE INDEX settlement_lines_payment_id_idx ON public.settlement_lines USING btree (payment_id);
CREATE UNIQUE INDEX settlements_account_id_from_seq_idx ON public.settlements USING btree (account_id, from_seq) WHERE (to_seq > from_seq);
CREATE INDEX settlements_account_id_to_seq_idx ON public.settlements USING btree (account_id, to_seq);
CREATE INDEX settlements_unpaid ON public.settlements USING btree (merchant) WHERE (state = ANY (ARRAY['due'::text, 'needs_release'::text]));
CREATE INDEX settlements_workflow_due_at_idx ON public.settlements USING btree (workflow_due_at) WHERE (workflow_due_at IS NOT NULL);
CREATE INDEX split_expectations_subject_idx ON public.split_expectations USING btree (subject);
CREATE INDEX splits_id_idx ON public.splits USING btree (id);
CREATE INDEX splits_proven ON public.splits USING btree (at) WHERE (state = 'verified'::text);
CREATE INDEX splits_unproven ON public.splits USING btree (state, id) WHERE (state <> 'verified'::text);
CREATE INDEX transfers_costs ON public.transfers USING btree (connection) WHERE (cost <> 0);
CREATE INDEX transfers_payment_ref_idx ON public.transfers USING btree (payment_ref);
CREATE INDEX webhook_endpoints_merchant_idx ON public.webhook_endpoints USING btree (merchant);
CREATE INDEX webhook_messages_by_age ON public.webhook_messages USING btree (state, queued_at);
CREATE INDEX webhook_messages_due ON public.webhook_messages USING btree (endpoint_id, due_at, event_id) WHERE (state = 'pending'::text);
CREATE TRIGGER added AFTER INSERT ON public.findings REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.note_findings_change();
CREATE TRIGGER altered AFTER UPDATE ON public.findings REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.note_findings_change();
CREATE CONSTRAINT TRIGGER announced AFTER INSERT ON public.gates_to_announce DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.announce_gathered_gates();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.audit FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.closed_months FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.entries FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.journals FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.merchant_terms FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.override_findings FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.overrides FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.settlement_lines FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.split_expectations FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER balanced AFTER INSERT ON public.entries REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_unbalanced();
CREATE TRIGGER finished AFTER UPDATE OF finished_at ON public.runs FOR EACH ROW EXECUTE FUNCTION public.note_run_matches();
CREATE TRIGGER gathered AFTER INSERT ON public.gate_signals REFERENCING NEW TABLE AS signalled FOR EACH STATEMENT EXECUTE FUNCTION public.gather_gates();
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_merchant_fkey FOREIGN KEY (merchant) REFERENCES public.merchants(id);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_merchant_fkey FOREIGN KEY (merchant) REFERENCES public.merchants(id);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_merchant_fkey FOREIGN KEY (merchant) REFERENCES public.merchants(id);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_request_fkey FOREIGN KEY (request) REFERENCES public.requests(id);
ALTER TABLE ONLY public.merchant_terms
    ADD CONSTRAINT merchant_terms_merchant_fkey FOREIGN KEY (merchant) REFERENCES public.merchants(id);
ALTER TABLE ONLY public.operator_links
    ADD CONSTRAINT operator_links_operator_id_fkey FOREIGN KEY (operator_id) REFERENCES public.operators(id);
ALTER TABLE ONLY public.operator_sessions
    ADD CONSTRAINT operator_sessions_operator_id_fkey FOREIGN KEY (operator_id) REFERENCES public.operators(id);
ALTER TABLE ONLY public.override_findings
    ADD CONSTRAINT override_findings_finding_id_fkey FOREIGN KEY (finding_id) REFERENCES public.findings(id);
ALTER TABLE ONLY public.override_findings
    ADD CONSTRAINT override_findings_override_id_fkey FOREIGN KEY (override_id) REFERENCES public.overrides(id);
ALTER TABLE ONLY public.payout_accounts
    ADD CONSTRAINT payout_accounts_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id);
ALTER TABLE ONLY public.payout_accounts
    ADD CONSTRAINT payout_accounts_merchant_fkey FOREIGN KEY (merchant) REFERENCES public.merchants(id);
ALTER TABLE ONLY public.payouts
    ADD CONSTRAINT payouts_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id);
ALTER TABLE ONLY public.payouts
    ADD CONSTRAINT payouts_merchant_fkey FOREIGN KEY (merchant) REFERENCES public.merchants(id);
ALTER TABLE ONLY public.payouts
    ADD CONSTRAINT payouts_settlement_id_fkey FOREIGN KEY (settlement_id) REFERENCES public.settlements(id);
ALTER TABLE ONLY public.routes
    ADD CONSTRAINT routes_merchant_fkey FOREIGN KEY (merchant) REFERENCES public.merchants(id);
ALTER TABLE ONLY public.run_requests
    ADD CONSTRAINT run_requests_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id);
ALTER TABLE ONLY public.settlement_days
    ADD CONSTRAINT settlement_days_merchant_fkey FOREIGN KEY (merchant) REFERENCES public.merchants(id);
ALTER TABLE ONLY public.settlements
    ADD CONSTRAINT settlements_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id);
ALTER TABLE ONLY public.settlements
    ADD CONSTRAINT settlements_merchant_fkey FOREIGN KEY (merchant) REFERENCES public.merchants(id);
ALTER TABLE ONLY public.webhook_endpoints
    ADD CONSTRAINT webhook_endpoints_merchant_fkey FOREIGN KEY (merchant) REFERENCES public.merchants(id);
