"""Whole screens, and the views inside the main one."""
