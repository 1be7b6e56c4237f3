"""Rules: their lines, their life, and the file that holds them."""
