"""The tallygate command."""
