-- The roles that `serve` and `worker` run as. Each later migration renews their privileges.
CREATE TABLE service_roles (name text PRIMARY KEY);

-- Temporary tables are searched first, so one named `accounts` could otherwise answer this check.
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION refuse_unbalanced SET search_path = %I, pg_temp', current_schema());
END $$;
