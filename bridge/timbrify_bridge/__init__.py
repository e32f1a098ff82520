"""The ways in: the `timbrify` command, batches, OSC and the web surface."""
