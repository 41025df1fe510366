"""Ctrl-C while a command reads a file."""

import signal

import pytest
from click.testing import CliRunner

from cli.evidence.files import inspect
from cli.evidence.mappings import save, suggest
from providers.orders.files import OrderFile


@pytest.mark.parametrize(("command", "arguments"), [(inspect, []), (suggest, []), (save, ["shop"])])
def test_the_rest_of_the_file_is_not_read(tmp_path, monkeypatch, command, arguments):
    path = tmp_path / "orders.csv"
    path.write_text("order_id,amount,currency,status,created_at\n1,5,USD,paid,2026-05-01\n")
    steps = []

    def batches(file):
        steps.append("began")
        signal.raise_signal(signal.SIGINT)
        steps.append("went on")
        return iter(())

    monkeypatch.setattr(OrderFile, "batches", batches)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        result = CliRunner().invoke(command, [*arguments, str(path)])
    finally:
        signal.signal(signal.SIGINT, before)
    assert (steps, result.exit_code, result.output.strip()) == (["began"], 1, "Aborted!")
