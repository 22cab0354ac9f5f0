"""Plans a task's ladder: which arm to try first, which next, and when to stop. docs/lab/policy.md has the model."""
