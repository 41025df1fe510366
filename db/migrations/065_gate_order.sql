-- Gate workflows are told in the order of what is at stake. A signal that follows a person's
-- override or revocation has no exposure, and goes first.
ALTER TABLE gate_signals ADD currency text NOT NULL DEFAULT '', ADD exposure bigint;
CREATE INDEX gate_signals_largest ON gate_signals (currency, exposure DESC, id);
