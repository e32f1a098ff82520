"""Sounds to train and test on: recordings, soundfonts and generated patches."""
