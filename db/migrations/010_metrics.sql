-- Running totals of the deliveries up to `counted_through`, so that a scrape reads only later ones.
CREATE TABLE delivery_tallies (
    connection text PRIMARY KEY,
    received bigint NOT NULL,
    duplicate bigint NOT NULL,
    ignored bigint NOT NULL
);

-- Ids are not committed in order. Those up to `seen` are all there once every transaction
-- older than `seen_by` has ended.
CREATE TABLE tally_mark (
    counted_through bigint NOT NULL,
    seen bigint NOT NULL,
    seen_by xid8 NOT NULL
);
INSERT INTO tally_mark VALUES (0, 0, '0');

CREATE INDEX requests_unknown ON requests (created_at) WHERE state IN ('unknown', 'reversal_pending');
CREATE INDEX payouts_pending ON payouts (created_at) WHERE state = 'pending';
