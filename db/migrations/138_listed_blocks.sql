-- The rows of providers' lists of payments book nothing, and are read only by payment or all at
-- once. So they are packed into blocks, which are encrypted, and two indexes lead to those.
CREATE TABLE listed_blocks (
    id bigint PRIMARY KEY,
    connection text NOT NULL,
    accounts text[] NOT NULL,
    sealed bytea NOT NULL
);
ALTER TABLE listed_blocks ALTER sealed SET STORAGE EXTERNAL;  -- it is compressed already
-- A writer takes one value, and numbers its blocks from there.
CREATE SEQUENCE listed_block_ids INCREMENT 1000000;

-- Each block in which a payment has rows. Rows of one quarter of an hour share an entry.
CREATE TABLE listed_payments (
    at timestamptz NOT NULL,
    block bigint NOT NULL,
    connection text NOT NULL,
    ref text COLLATE "C" NOT NULL
);
CREATE INDEX ON listed_payments (ref);

-- A row whose key has its payment's id before the first colon is found by that. These are the rest.
CREATE TABLE listed_keys (
    block bigint NOT NULL,
    connection text NOT NULL,
    key text COLLATE "C" NOT NULL,
    payment_ref text COLLATE "C",
    PRIMARY KEY (key, connection)
);

DROP FUNCTION rows_of_payment, listed_rows_of, create_listed_rows, attach_listed_rows;
ALTER TABLE listed_rows RENAME TO rows_to_pack;
CREATE INDEX ON rows_to_pack (connection, at);
