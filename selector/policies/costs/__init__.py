"""What a session is expected to cost: from each arm's own costs, from its context, and from prices."""
