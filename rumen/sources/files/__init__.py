"""Readers of the stores that live in files. None of them writes."""
