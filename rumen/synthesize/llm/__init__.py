"""The optional model that rewords insights."""
