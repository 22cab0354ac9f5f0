"""Validates the contents of selector.toml and fills in the defaults. Nothing here does I/O."""
