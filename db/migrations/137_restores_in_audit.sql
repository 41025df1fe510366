-- Every worker looks for the last restore every few seconds, and the audit trail only grows.
CREATE INDEX audit_of_restores ON audit (at) WHERE action = 'restore.accept';
