"""The readers of each harness's own logs of past sessions, and the parts that they share."""
