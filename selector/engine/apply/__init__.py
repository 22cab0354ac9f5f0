"""The only code that changes a bandit's state. `dispatch.apply` is the way in, and the other files are its parts."""
