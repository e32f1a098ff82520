"""What an embedder hears and what it only reads, and the knobs that this allows."""
