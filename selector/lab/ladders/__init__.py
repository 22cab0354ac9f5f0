"""Find the order in which to try arms at a task, from a table of their results on the same tasks."""
