"""The measurements behind docs/lab/benchmarks.md. Run one as `.venv/bin/python -m benchmarks.NAME`."""
