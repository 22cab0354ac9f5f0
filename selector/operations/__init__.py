"""What a bandit can be asked. Each file has one topic's requests, replies and handlers; `table.py` lists them."""
