"""What the rows should say, given the sources."""
