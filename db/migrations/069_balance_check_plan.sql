-- A session keeps this function's plan. One made while `journals` was known to be small would read
-- the whole table for each journal of a bulk load, until autovacuum next came by.
ALTER FUNCTION refuse_unbalanced SET enable_seqscan = off SET enable_bitmapscan = off;
