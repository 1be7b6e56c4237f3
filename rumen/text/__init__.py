"""Text, whatever store it came from: turns, sentences, words and cues."""
