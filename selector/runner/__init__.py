"""Runs one session from pick to grade: launches a harness, works out how it ended, and calls the grader."""

from selector.base.platforms import check_platform

check_platform()
