"""Failed calls: their causes, which of them recur, and what got sessions past them."""
