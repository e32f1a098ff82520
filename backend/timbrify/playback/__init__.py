"""Playing scores on instruments: voices, expression, mixing. Nothing here needs torch."""

from timbrify.playback.song import Mixdown, mix_song, render_song, stem_paths
from timbrify.playback.tracks import render_blocks, render_track

__all__ = ["Mixdown", "mix_song", "render_blocks", "render_song", "render_track", "stem_paths"]
