"""TaVIG: from words or one example to an instrument."""
