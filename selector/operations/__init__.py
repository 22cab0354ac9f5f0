"""The operations on a bandit. Each module has one topic's requests, replies and handlers; `table.py` lists them."""
