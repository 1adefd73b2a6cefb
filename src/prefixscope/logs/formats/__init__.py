"""One module for each log format. `logs/registry.py` lists them."""
