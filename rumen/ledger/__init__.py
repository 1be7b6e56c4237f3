"""The three tables. This is the only code that writes to a user's Postgres."""
