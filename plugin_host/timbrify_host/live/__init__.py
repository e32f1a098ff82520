"""Live sound: a `Stage` of keys, pads and a transport, driven by an audio device in a process of its own.

Times are in samples on the device's clock, and places in the song are in quarter notes. Nothing here imports torch.
"""
