"""The local Postgres behind `demo`, `--demo` and `--local`."""
