"""Readers of coding agents' transcripts."""
