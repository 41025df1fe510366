"""The rows of providers' lists of payments, which are stored in encrypted blocks.

These modules load pyarrow, which is large, so others import them only when they are needed.
"""
