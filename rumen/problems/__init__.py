"""What went wrong in a session, and what ended it. Pure: no store, no index."""
