"""`summary`. The handlers are in `handlers.py`, and each of its questions has a file."""
