-- The house merchant's keys that this cell took while another was down, until that one is told.
CREATE TABLE missed_house_keys (
    cell text,
    idempotency_key bytea,
    PRIMARY KEY (cell, idempotency_key)
);
