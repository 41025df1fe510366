-- Runs once, on an empty volume. Temporal shares the server but cannot connect to the ledger.
\getenv owner_password OWNER_POSTGRES_PASSWORD
\getenv service_password SERVICE_POSTGRES_PASSWORD
\getenv temporal_password TEMPORAL_POSTGRES_PASSWORD

CREATE ROLE tallygate_owner LOGIN PASSWORD :'owner_password';
CREATE ROLE tallygate_service LOGIN PASSWORD :'service_password';
CREATE DATABASE tallygate OWNER tallygate_owner;

CREATE ROLE temporal LOGIN PASSWORD :'temporal_password';
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;

REVOKE ALL ON DATABASE tallygate, temporal, temporal_visibility FROM PUBLIC;
