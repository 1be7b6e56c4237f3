"""Readers of other memory tools' stores."""
