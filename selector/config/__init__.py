"""What selector.toml may say, checked and with its defaults filled in. Nothing here does I/O."""
