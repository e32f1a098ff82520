"""The instrument model's corpus, training and scorecard."""
