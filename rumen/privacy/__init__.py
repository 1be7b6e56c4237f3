"""What must not be stored, shown or sent: secrets, private blocks and Rumen's own text."""
