-- Only a table's owner may analyze it, and the services' role owns nothing. The sample is a fifth
-- of the usual one, since somebody is waiting. It also summarizes new pages for BRIN indexes,
-- which until then return all of them for any range.
CREATE FUNCTION analyze_table(target regclass) RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET default_statistics_target = 20 SET lock_timeout = '3s' AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_class c JOIN pg_proc f
            ON (f.pronamespace, f.proowner) = (c.relnamespace, c.relowner)
        WHERE c.oid = target AND c.relkind = 'r' AND f.proname = 'analyze_table'
    ) THEN
        EXECUTE format('ANALYZE %s', target);
        PERFORM brin_summarize_new_values(i.oid)
        FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am am ON am.oid = i.relam
        WHERE indrelid = target AND amname = 'brin';
    END IF;
END $$;
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION analyze_table SET search_path = %I, pg_temp', current_schema());
END $$;
REVOKE ALL ON FUNCTION analyze_table FROM PUBLIC;
