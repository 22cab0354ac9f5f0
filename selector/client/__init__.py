"""The public `Selector` class, and the transports that carry its calls to a bandit."""
