"""The write path, which combines the lock, the ledger and the engine. No other package writes to a bandit."""
