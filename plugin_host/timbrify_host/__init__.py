"""What runs beside a DAW: audio and MIDI devices, live voices, the transport and the loop pads."""
