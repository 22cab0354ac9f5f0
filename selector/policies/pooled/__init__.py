"""The pooled policy, which docs/lab/policy.md states in full."""
