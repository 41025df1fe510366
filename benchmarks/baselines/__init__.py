"""The least that could do the same work, for the product to be measured against."""
