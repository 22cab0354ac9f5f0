"""Off-policy evaluation: estimate what another policy would have earned, from the probabilities in a log."""
