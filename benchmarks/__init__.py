"""The measurements behind docs/benchmarks.md. Run one as `.venv/bin/python -m benchmarks.NAME`."""
