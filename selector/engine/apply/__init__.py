"""The only code that changes a bandit's state. `dispatch.apply` is the entry point, and calls the other modules."""
