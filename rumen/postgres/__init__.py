"""Connecting to Postgres: what the Mnestra reader and the ledger share."""
