"""The embedded stack: Postgres, Temporal, the API and a worker, with their data in one folder."""
