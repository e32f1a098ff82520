"""The instrument scorecard: every figure is measured from rendered audio. docs/scorecard.md gives the methods."""
