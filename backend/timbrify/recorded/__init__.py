"""Loops cut from audio rather than played from notes. Fitting and retiming need no model, and no torch."""
