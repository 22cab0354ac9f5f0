"""The data model: arms, events and the state that they produce. No I/O, clock or global random state."""
