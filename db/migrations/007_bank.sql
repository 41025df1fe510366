-- One page of a statement, a notification, or a CSV export.
CREATE TABLE bank_statements (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account text NOT NULL,
    format text NOT NULL,
    file text NOT NULL,
    first_day date,  -- null on a notification, which speaks for no period
    last_day date,
    said jsonb NOT NULL,
    imported_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX bank_statements_once ON bank_statements (format, md5(said::text));
CREATE INDEX ON bank_statements (account, last_day);

-- Each booked movement once, however many files list it.
CREATE TABLE bank_lines (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    entry_amount bigint NOT NULL,  -- of the entry that it is, or is a part of
    amount bigint NOT NULL,  -- a credit is positive
    statement_id int NOT NULL,  -- the last statement to list it, else the first notification
    entry int NOT NULL,
    booked_on date NOT NULL,
    is_return boolean NOT NULL,
    currency text NOT NULL,
    reference text NOT NULL,
    bank_reference text NOT NULL,
    code text NOT NULL,
    party text NOT NULL,
    text text NOT NULL,
    connection text,  -- of the provider whose payout it is, or (bank) for one of ours
    payout text COLLATE "C",
    decided_by text,  -- who matched it by hand or, where it has no payout, marked it as unrelated
    note text
);
CREATE INDEX ON bank_lines (booked_on, entry_amount);
CREATE UNIQUE INDEX bank_lines_one_each_way ON bank_lines (payout, connection, (amount > 0))
    WHERE payout IS NOT NULL;

-- Lines that meet every condition of a rule are unrelated, unless they name a payout.
CREATE TABLE bank_rules (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    code text,
    party text,
    text text,
    direction text CHECK (direction IN ('credit', 'debit')),
    note text NOT NULL,
    made_by text NOT NULL,
    CHECK (num_nonnulls(code, party, text) > 0)
);

CREATE TABLE bank_statuses (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    reference text NOT NULL,
    outcome text NOT NULL,
    code text NOT NULL,
    reason text NOT NULL,
    applied boolean NOT NULL DEFAULT false,
    UNIQUE (reference, outcome, code)
);
CREATE INDEX ON bank_statuses (id) WHERE NOT applied;
