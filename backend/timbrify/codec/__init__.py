"""The note codec: a note as partials, noise and movement, and back to audio."""
