"""Text, whatever store it came from: privacy, turns, sentences and words."""
