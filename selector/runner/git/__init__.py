"""Saves a working tree in its own repository, and puts it back."""
