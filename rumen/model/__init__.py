"""The values that pass between Rumen's stages. They are frozen and do no I/O."""
