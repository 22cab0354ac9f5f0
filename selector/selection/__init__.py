"""How a pick is made, as a list of stages. `stages.py` has the list."""
