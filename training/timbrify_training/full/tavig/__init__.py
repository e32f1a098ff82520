"""Training TaVIG on recordings and their notes."""
