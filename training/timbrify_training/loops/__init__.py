"""The loop model's style book, corpus, training and scorecard."""
