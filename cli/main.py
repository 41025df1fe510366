"""The command's entry point. A command's module is imported only when that command is run."""

import atexit
import gc
from importlib import import_module
from typing import TYPE_CHECKING

import click

from cli.options import SHARED_OPTIONS

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each command's module and summary, in the order that --help shows them.
_COMMANDS = {
    "demo": ("demo.command", "Tell the whole story on a simulated Stripe and Adyen."),
    "up": ("operations.processes", "Run Postgres, Temporal, the API and a worker on this machine."),
    "connect": ("evidence.connect", "Start on an existing account with only a read-only key."),
    "reconcile": ("reconciliation", "Compare the ledger with the providers and the bank now."),
    "findings": ("findings", "List and resolve what does not add up."),
    "gate": ("gate", "See which payments are held, and break the glass."),
    "payments": ("payment.payments", "Positions, and the story of one payment."),
    "orders": ("orders", "Your own orders: import them, and follow one to the bank."),
    "disputes": ("disputes", "Disputes and inquiries, their deadlines and their rate."),
    "requests": ("payment.requests", "Payments and refunds of ours whose outcome is unknown."),
    "deliveries": ("delivery", "The inbox and its dead letters."),
    "ledger": ("ledger", "The trial balance, an export, and a check of every chain."),
    "inspect": ("evidence.files", "Say what a report or a bank's file is, and total it."),
    "import": ("evidence.files", "Load reports and bank files."),
    "mappings": ("evidence.mappings", "Say which column of a bank's or processor's CSV is which."),
    "backfill": ("evidence.healing", "Load a connection's history."),
    "heal": ("evidence.healing", "Take in the provider's record of webhooks that never came."),
    "replay": ("ledger", "Rebuild every position from the stored bytes, and compare."),
    "settlements": ("settlement.batches", "Merchants' daily batches, line by line."),
    "payouts": ("settlement.payouts", "Our payouts to merchants, and their state at the bank."),
    "bank": ("bank", "Statement lines, and what they were matched to."),
    "rates": ("settlement.rates", "Exchange rates for payouts."),
    "proof-of-cash": ("accounting.proof_of_cash", "Tie each provider account out, day by day."),
    "fees": ("fees", "The effective rate, and what to claim back from a provider."),
    "classify": ("accounting.proof_of_cash", "Say what a provider's rows of an unknown type are."),
    "journals": ("accounting.journals", "Manual journals, each approved by a second person."),
    "close": ("accounting.month_end", "Roll each account over a month, and close it."),
    "audit-pack": ("accounting.month_end", "A month's evidence for an auditor, as a workbook."),
    "archive": ("archive", "Closed months, anchors and old bodies, outside the database."),
    "restore": ("restore", "Carry on from a backup without paying anybody twice."),
    "splits": ("splits", "What was agreed, and what Adyen booked."),
    "webhooks": ("outgoing", "Where our own events are sent, and what has become of them."),
    "runs": ("reconciliation", "Past reconciliations and their verdicts."),
    "merchants": ("merchant", "Add, change and import merchants."),
    "operators": ("access.operators", "The people who may sign in to the console."),
    "keys": ("access.keys", "API keys."),
    "encryption": (
        "access.encryption",
        "Make, check and rotate the key that encrypts stored secrets.",
    ),
    "audit": ("access.keys", "Who did what."),
    "alerts": ("operations.alerts", "Send a test to each channel that is told of trouble."),
    "doctor": ("operations.doctor", "Check the installation, and say how to mend what is wrong."),
    "serve": ("operations.processes", "Run the API on your own Postgres."),
    "worker": ("operations.processes", "Run a worker on your own Postgres and Temporal."),
    "migrate": ("operations.processes", "Bring the database's schema up to date."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        offered = vars(import_module(f"cli.{_COMMANDS[cmd_name][0]}")).values()
        return next(c for c in offered if isinstance(c, click.Command) and c.name == cmd_name)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """Click's own completion would import every command, just to read its summary."""
        from click.shell_completion import CompletionItem

        commands = [
            CompletionItem(name, help=summary)
            for name, (_, summary) in _COMMANDS.items()
            if name.startswith(incomplete)
        ]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tallygate")
def tallygate() -> None:
    """Book payment webhooks exactly once, reconcile them, and hold what does not add up.

    \b
    Exit codes: 0 done; 1 the gate is closed or a check found a fault;
    2 bad usage or unreadable input; 3 a service could not be reached.

    \b
    Completion, in bash (for zsh and fish, name them instead):
    eval "$(_TALLYGATE_COMPLETE=bash_source tallygate)"
    """


tallygate.params += SHARED_OPTIONS


def main() -> None:
    # Imports and batches make thousands of live objects, which the default of 700 scans repeatedly.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # or Python would search every module for cycles on its way out
    tallygate(prog_name="tallygate")
