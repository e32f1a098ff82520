"""The loop scorecard."""
