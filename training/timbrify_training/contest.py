"""TaVIG's contest, which keeps timbre out of the structure encoder."""

from torch import Tensor, nn

PREDICTOR_WEIGHT = 0.01


def contest(predictor: nn.Module, structure: Tensor, timbre: Tensor, odd: bool, weight: float) -> tuple[Tensor, Tensor]:
    """The term to add to the loss, and how far the predictor's guess from `structure` misses `timbre`, of unit RMS.

    Odd steps train the predictor, and the caller fixes the encoders. Even steps fix the predictor and train the
    encoders to defeat it, with `weight`.
    """
    predictor.requires_grad_(odd)
    miss = (timbre - predictor(structure)).square().mean(1).sqrt().mean()
    # Guessing zero misses by 1. The encoders gain nothing by misleading the predictor further than that.
    return PREDICTOR_WEIGHT * miss if odd else -weight * miss.clamp(max=1), miss
