"""The simulated Adyen."""
