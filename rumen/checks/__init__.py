"""A rule's check says when the rule applies, and whether it was followed."""
