"""Order, retries, timers and signals."""
