"""Joins the stores to the scorer: what to read, what to ask, and which rules apply."""
