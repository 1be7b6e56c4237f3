"""Finds where you met the same problem before."""
