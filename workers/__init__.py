"""Processes: the worker, its dispatcher and schedules, and the embedded stack."""
