"""Live traffic: recording it on its way to a model server, and replaying a log against one."""
