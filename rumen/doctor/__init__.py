"""The checks behind `rumen doctor`. They only read."""
