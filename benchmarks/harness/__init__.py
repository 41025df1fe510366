"""What the benchmarks share: servers, traffic, ledgers, checks and the report."""
