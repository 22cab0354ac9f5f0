"""Finds the harnesses and models that are in use on this machine, and proposes a first set of arms."""
