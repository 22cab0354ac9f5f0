"""Replay a log against a policy, by the per-arm, queue or rejection method."""
