"""Insights in the formats of other tools."""
