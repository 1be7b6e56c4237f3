"""Read-only access to memory stores."""
