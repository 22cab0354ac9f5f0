"""Errors, names, times and limits on input, which every other package uses. Nothing here knows what a bandit is."""
