"""How each kind of cache behaves, the numbers for each model, and prices."""
