-- The cell that this database is. The home cell also lists the others, and gives out their numbers.
CREATE TABLE cells (
    name text PRIMARY KEY,
    number int NOT NULL UNIQUE CHECK (number BETWEEN 0 AND 99),
    is_this boolean NOT NULL DEFAULT false
);
CREATE UNIQUE INDEX ON cells (is_this) WHERE is_this;

-- Of an endpoint that was copied from the home cell: a digest of the row that it was copied from.
ALTER TABLE webhook_endpoints ADD copy_of text;

-- A cell's ids start at its number times 10^12, or 10^7 in a 32-bit column, so no two cells share
-- one. Only a sequence's owner may move it.
CREATE FUNCTION become_cell(cell text, cell_number int) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    IF cell_number > 0 THEN
        IF EXISTS (SELECT FROM deliveries) OR EXISTS (SELECT FROM accounts)
                OR EXISTS (SELECT FROM operators) OR EXISTS (SELECT FROM api_keys) THEN
            RAISE object_not_in_prerequisite_state;
        END IF;
        PERFORM setval(seqrelid, cell_number * CASE seqtypid WHEN 'int8'::regtype THEN 1000000000000
                                               ELSE 10000000 END)
        FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid, pg_class ours
        WHERE ours.oid = 'cells'::regclass AND c.relnamespace = ours.relnamespace;
        -- This names the installation, and a database that was made from a template has another's.
        UPDATE migrations SET at = clock_timestamp() WHERE number = 1;
    END IF;
    INSERT INTO cells VALUES (cell, cell_number, true);
END $$;
REVOKE ALL ON FUNCTION become_cell FROM PUBLIC;
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION become_cell SET search_path = %I, pg_temp', current_schema());
END $$;

-- Cells that are restored together must not go on from the same event id.
CREATE OR REPLACE FUNCTION skip_event_ids() RETURNS bigint SECURITY DEFINER RETURN setval(
    'outbox_id_seq', greatest(nextval('outbox_id_seq'), (extract(epoch FROM now()) * 1e6
        + coalesce((SELECT number * 1e13 FROM cells WHERE is_this), 0))::bigint)
);
