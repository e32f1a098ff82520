"""Corpora, the trainer and the scorecards."""
