"""The parts of the screen. They draw figures, and compute none."""
