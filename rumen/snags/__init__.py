"""Failed calls: their errors, which of them recur, and what came next."""
