"""The archive's stores, and its file format."""
