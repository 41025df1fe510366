"""Migrations and SQL, one module per subject."""
