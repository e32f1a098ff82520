"""What runs beside a DAW: audio devices."""
