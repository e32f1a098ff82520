"""Scripts that run inside Ableton Live and REAPER, and their installers."""
