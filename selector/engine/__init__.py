"""The transaction in which a request runs, and the code that applies its events. Nothing here does I/O."""
