"""Bringing past sessions into a bandit, and writing its sessions out."""
