"""Each figure beside its baseline, on real processes. `python -m benchmarks --help` says how."""
