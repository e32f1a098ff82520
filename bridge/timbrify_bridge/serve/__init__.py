"""`timbrify serve`: one studio, worked by OSC, MIDI and a web page through one table of verbs.

All state belongs to the event loop. Models run on the two lanes' threads, and sound is made in another process.
"""
