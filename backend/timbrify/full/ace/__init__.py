"""Text to audio with ACE-Step 1.5's architecture: its public weights, or weights trained as in the paper."""
