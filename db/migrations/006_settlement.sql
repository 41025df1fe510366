-- Finds the payments that began before we took over paying their merchant.
CREATE INDEX ON payments (merchant, began_at);
CREATE INDEX payments_pre_opening ON payments (merchant) WHERE status = 'pre_opening';

CREATE TABLE settlement_days (
    merchant text COLLATE "C" PRIMARY KEY REFERENCES merchants,
    settled_through date NOT NULL,  -- on the merchant's own clock
    look_at timestamptz NOT NULL DEFAULT now()  -- when to see whether another day has ended
);

CREATE TABLE settlement_review (due_at timestamptz NOT NULL);
INSERT INTO settlement_review VALUES (now());

-- A batch: the entries after from_seq, up to to_seq, of what we owe a merchant in one currency.
-- Its totals are as the merchant sees them: what it is owed is positive.
CREATE TABLE settlements (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    merchant text COLLATE "C" NOT NULL REFERENCES merchants,
    currency text NOT NULL,
    day date NOT NULL,
    account_id int NOT NULL REFERENCES accounts,
    from_seq bigint NOT NULL,
    to_seq bigint NOT NULL CHECK (to_seq >= from_seq),
    gross bigint NOT NULL DEFAULT 0,
    refunds bigint NOT NULL DEFAULT 0,
    disputes bigint NOT NULL DEFAULT 0,
    fees bigint NOT NULL DEFAULT 0,
    reserve bigint NOT NULL DEFAULT 0,
    other bigint NOT NULL DEFAULT 0,
    before_start bigint NOT NULL DEFAULT 0,
    withheld bigint NOT NULL DEFAULT 0,
    released bigint NOT NULL DEFAULT 0,
    brought_forward bigint NOT NULL DEFAULT 0,
    carried_forward bigint NOT NULL DEFAULT 0,
    net bigint GENERATED ALWAYS AS (
        gross + refunds + disputes + fees + reserve + other
        + before_start + withheld + released + brought_forward + carried_forward
    ) STORED,
    state text NOT NULL DEFAULT 'due'
        CHECK (state IN ('nothing_due', 'due', 'instructed', 'needs_release')),
    waiting_for text,
    cut_at timestamptz NOT NULL DEFAULT now(),
    workflow_due_at timestamptz,  -- when to start, or look after, its payout workflow
    UNIQUE (merchant, day, currency)
);
CREATE INDEX ON settlements (account_id, to_seq);
CREATE UNIQUE INDEX ON settlements (account_id, from_seq) WHERE to_seq > from_seq;
CREATE INDEX ON settlements (workflow_due_at) WHERE workflow_due_at IS NOT NULL;
CREATE INDEX settlements_unpaid ON settlements (merchant) WHERE state IN ('due', 'needs_release');

-- What a batch adds to its entries. Each kind is summed in the column of the same name.
CREATE TABLE settlement_lines (
    id bigint GENERATED ALWAYS AS IDENTITY,
    settlement_id bigint NOT NULL,
    payment_id bigint,
    amount bigint NOT NULL,
    kind text NOT NULL,
    reason text,
    PRIMARY KEY (settlement_id, id)
);
CREATE INDEX ON settlement_lines (payment_id);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON settlement_lines
    EXECUTE FUNCTION refuse_change();

-- What lines have withheld and none has yet released.
CREATE TABLE withheld (
    account_id int,
    payment_id bigint,
    amount bigint NOT NULL CHECK (amount >= 0),
    reason text,
    PRIMARY KEY (account_id, payment_id)
);

-- One unit of `currency` buys `rate` units of `payout_currency`.
CREATE TABLE rates (
    day date,
    currency text,
    payout_currency text,
    rate numeric NOT NULL CHECK (rate > 0),
    PRIMARY KEY (day, currency, payout_currency)
);

-- What one operator has asked for, and another must agree to.
CREATE TABLE approvals (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    action text NOT NULL,
    merchant text COLLATE "C" NOT NULL REFERENCES merchants,
    detail jsonb NOT NULL,
    requested_by text NOT NULL,
    requested_at timestamptz NOT NULL DEFAULT now(),
    approved_by text CHECK (lower(approved_by) <> lower(requested_by)),
    approved_at timestamptz
);

CREATE TABLE payout_accounts (
    merchant text COLLATE "C" PRIMARY KEY REFERENCES merchants,
    account jsonb NOT NULL,
    approval_id bigint NOT NULL REFERENCES approvals
);

-- One instruction to the bank. Each is a message of its own, so its id is the message's too.
CREATE TABLE payouts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    end_to_end_id text COLLATE "C" NOT NULL UNIQUE,
    settlement_id bigint NOT NULL REFERENCES settlements,
    merchant text COLLATE "C" NOT NULL REFERENCES merchants,
    amount bigint NOT NULL CHECK (amount > 0),
    currency text NOT NULL,
    owed bigint NOT NULL,  -- before any conversion
    owed_currency text NOT NULL,
    rate numeric,
    approval_id bigint NOT NULL REFERENCES approvals,  -- of the account that it is paid to
    instruction bytea NOT NULL,
    state text NOT NULL DEFAULT 'pending'
        CHECK (state IN ('pending', 'sent', 'sent_unknown', 'paid', 'failed', 'returned')),
    reason text,
    to_send boolean NOT NULL DEFAULT true,  -- it may be handed to the bank once more
    sends int NOT NULL DEFAULT 0,  -- how often it may have been handed to the bank
    surplus boolean NOT NULL DEFAULT false,  -- the bank paid it after all, and its batch has moved on
    created_at timestamptz NOT NULL DEFAULT now(),
    sent_at timestamptz,
    paid_on date,
    returned_on date
);
CREATE UNIQUE INDEX payouts_one_live_for_a_batch ON payouts (settlement_id)
    WHERE state NOT IN ('failed', 'returned') AND NOT surplus;
CREATE INDEX ON payouts (settlement_id);
CREATE INDEX ON payouts (merchant, id);
CREATE INDEX payouts_under_way ON payouts (sent_at) WHERE state IN ('sent', 'sent_unknown');

-- Payments that were in a batch of ours when the provider turned out to pay them itself.
CREATE TABLE handed_over (payment_id bigint PRIMARY KEY);
