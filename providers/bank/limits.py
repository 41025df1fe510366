"""Bounds on what a bank's file may ask of us. Each is far above real use."""

MAX_BLOCK_BYTES = 16 * 2**20  # one XML element, or one MT940 statement: each is held whole
MAX_DETAILS = 500_000  # in one entry
MAX_STATEMENTS = 100_000  # in one file
MAX_NAME_CHARS = 140  # ids and names are cut to this
MAX_REMITTANCE_CHARS = 1000  # and free text to this
