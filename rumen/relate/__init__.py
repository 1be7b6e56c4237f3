"""Cleaning, the index and scoring: pure functions."""
