"""The paper's two models, its three retrained ablations, and a size for trying the pipeline on a CPU."""

from dataclasses import replace
from typing import NamedTuple

from timbrify.diffusion.layers import Shape
from timbrify.loops.dit import EFFICIENCY, PERFORMANCE, Config


class Size(NamedTuple):
    network: Config
    """Its latent and text widths are replaced by those of the frozen encoders."""
    micro_batch: int
    """The most clips in one pass on one device. The paper's are for 80 GB."""


def _text_only(network: Config, layers: int) -> Config:
    return replace(network, layers=layers, lyric_layers=0, timbre_layers=0)


SIZES = {
    "efficiency": Size(EFFICIENCY, 16),
    "performance": Size(PERFORMANCE, 8),
    "efficiency-text-only": Size(_text_only(EFFICIENCY, 16), 16),
    "efficiency-text-only-deep": Size(_text_only(EFFICIENCY, 23), 16),
    "performance-text-only": Size(_text_only(PERFORMANCE, 24), 8),
    "small": Size(Config(Shape(64, 128, 4, 2, 16), 2, Shape(64, 64, 4, 2, 16), 1, 1), 64),
}
