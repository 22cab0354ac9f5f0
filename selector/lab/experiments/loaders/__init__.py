"""Build environments from data. Each loader reads one kind of table."""
