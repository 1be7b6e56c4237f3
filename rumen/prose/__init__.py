"""Problems that are stated in words: the index, the score, fixes, recurring problems and questions."""
