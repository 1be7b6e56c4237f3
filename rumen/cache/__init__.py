"""Disposable files that make the hook and lookups quick. Deleting them changes no result."""
