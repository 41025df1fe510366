"""The bank: its statements and status reports, our instructions, and the folders between us."""
