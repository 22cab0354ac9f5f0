"""The bandit's self-monitoring: exploration targets, the plateau state and the audit's checks. No I/O."""
