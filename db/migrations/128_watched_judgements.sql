-- What a run made of a watched payment, where neither time nor wider coverage can change that. It
-- stands for as long as the payment, its entries, its rows and the rules have this fingerprint, and
-- its findings of these kinds have this digest. The fingerprint is null unless it is final.
ALTER TABLE watched
    ADD is_booked boolean,  -- false if only the provider knows the payment
    ADD fingerprint bigint,
    ADD kinds text[],
    ADD findings_digest bigint;

DROP TABLE final_judgements;  -- the next run judges these payments again
CREATE VIEW final_judgements AS SELECT * FROM watched WHERE fingerprint IS NOT NULL;
