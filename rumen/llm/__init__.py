"""Calling a model."""
