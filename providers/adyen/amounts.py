"""Adyen's scales."""

# Where Adyen's decimal places are not ISO's.
SCALES = {"CLP": 2, "ISK": 2, "CVE": 0, "IDR": 0}
