"""A read-only web page of a bandit's state, served on loopback or written as a single file."""
