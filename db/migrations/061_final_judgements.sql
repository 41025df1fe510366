-- What a run made of a watched payment, where neither time nor wider coverage can change that.
-- It stands for as long as the payment, its entries, its rows and the rules have this fingerprint.
CREATE TABLE final_judgements (
    ref text COLLATE "C",
    connection text,
    fingerprint bigint NOT NULL,
    is_booked boolean NOT NULL,  -- false if only the provider knows the payment
    settled boolean NOT NULL,
    findings bytea NOT NULL,
    PRIMARY KEY (ref, connection)
);
