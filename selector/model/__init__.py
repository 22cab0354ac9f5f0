"""What a bandit is: its arms, its events and the state that they add up to. No I/O, clock or global random state."""
