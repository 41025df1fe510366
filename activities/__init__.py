"""Units of work: they call providers, apply the rules and own the transaction."""
