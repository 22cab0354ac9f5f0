"""Thin faces on the operations for other programs. Each is one file, and imports its own heavy dependency."""
