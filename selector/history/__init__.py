"""Imports past sessions into a bandit, and exports its sessions."""
