"""Render MIDI in a described or heard timbre, and prompt loops."""
