"""What the readers of files share. None of it writes."""
