-- How the last run went. `ledger verify` takes from this only that an anchor must be there.
CREATE TABLE archive_state (
    last_anchor int NOT NULL DEFAULT 0,
    succeeded_at timestamptz,
    failure text
);
INSERT INTO archive_state DEFAULT VALUES;

-- Files that were written and read back. Each name ends in the SHA-256 of its file.
CREATE TABLE archive_files (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE,
    month date,  -- its first day; null for a file of bodies
    rows bigint NOT NULL,
    bytes bigint NOT NULL,
    written_at timestamptz NOT NULL DEFAULT now()
);

-- Where each body went when it left delivery_bodies.
CREATE TABLE archived_bodies (
    id bigint PRIMARY KEY,
    file_id int NOT NULL
);

-- After a restore, receivers would drop a new event that had a lost one's id. The clock, in
-- microseconds, is past all of those. Only a sequence's owner may move it.
CREATE FUNCTION skip_event_ids() RETURNS bigint SECURITY DEFINER RETURN setval(
    'outbox_id_seq', greatest(nextval('outbox_id_seq'), (extract(epoch FROM now()) * 1e6)::bigint)
);
