"""Persistent storage: the ledgers, bandit.json and selector.toml."""
