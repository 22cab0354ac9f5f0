"""Runs one session from pick to grade: launches a harness, works out how it ended, and calls the grader."""
