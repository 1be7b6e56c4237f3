"""The steps of a run. `rumen.job` puts them in order."""
