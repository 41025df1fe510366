-- Runs once, on an empty volume. Temporal shares the server but cannot connect to the ledger.
\getenv temporal_password TEMPORAL_POSTGRES_PASSWORD
CREATE ROLE temporal LOGIN PASSWORD :'temporal_password';
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
REVOKE CONNECT ON DATABASE tallygate FROM PUBLIC;
