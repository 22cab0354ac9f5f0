"""The result files of benchmark harnesses, which are known by their shape and become rows of sessions."""
