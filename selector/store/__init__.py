"""Persistent storage: the ledgers, bandit.json and selector.toml."""

from selector.base.platforms import check_platform

check_platform()
