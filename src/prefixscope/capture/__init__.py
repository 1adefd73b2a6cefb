"""Live traffic: recording it on its way to a model server."""
