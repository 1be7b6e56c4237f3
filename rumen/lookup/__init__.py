"""Prior art for any text, now."""
