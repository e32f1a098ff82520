"""Loops: from a sentence to an arrangement on the grid, and from there to a mix."""
