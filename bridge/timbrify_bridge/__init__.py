"""The ways in: the `timbrify` command and batches."""
