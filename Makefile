.PHONY: demo test lint bench setup

demo: setup
	@.venv/bin/tallygate demo

test: setup
	.venv/bin/pytest -n 2 --dist loadfile

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict
	.venv/bin/lint-imports

bench: setup
	.venv/bin/python -m benchmarks

setup:
	@scripts/setup
