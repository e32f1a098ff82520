"""Training the papers' full-scale models on recordings, and the papers' measures."""
