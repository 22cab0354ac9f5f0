"""Checks that need real processes, servers or harnesses, and the parts that tests and benchmarks share with them."""
