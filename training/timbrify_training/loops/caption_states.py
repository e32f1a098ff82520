"""The text encoder's states for a corpus's captions, computed once and kept beside the corpus."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from timbrify.loops.network import text_features
from timbrify.text_encoder import text_encoder
from timbrify.whole_files import whole_file

CACHE_VERSION = 1


class CaptionStates:
    """Loops that share a caption share its states, which lie end to end in half precision."""

    def __init__(self, captions: Sequence[str], cache_folder: Path) -> None:
        distinct = sorted(set(captions))
        digest = hashlib.sha256("\n".join(distinct).encode()).hexdigest()[:16]
        path = cache_folder / f"captions-v{CACHE_VERSION}-{digest}.safetensors"
        if not path.exists():
            with whole_file(path) as partial:
                save_file(_encode(distinct), partial)
        stored = load_file(path)
        rows = {caption: row for row, caption in enumerate(distinct)}
        self.caption_ids = torch.tensor([rows[caption] for caption in captions])
        self.lengths = stored["lengths"][self.caption_ids]
        self._starts = (stored["lengths"].cumsum(0) - stored["lengths"])[self.caption_ids]
        self._states = stored["states"]

    def padded(self, loops: Tensor) -> tuple[Tensor, Tensor]:
        """The states (loops, tokens, width) of some loops' captions, and which tokens are real."""
        offsets = torch.arange(int(self.lengths[loops].max()))
        mask = offsets < self.lengths[loops, None]
        return self._states[self._starts[loops, None] + offsets * mask].float(), mask


def _encode(captions: Sequence[str]) -> dict[str, Tensor]:
    states = {}
    for rows, tokens in text_encoder().batches(captions):
        for row, features, mask in zip(rows, text_features(tokens).half(), tokens.mask, strict=True):
            states[row] = features[mask]
    ordered = [states[row] for row in range(len(captions))]
    return {"states": torch.cat(ordered), "lengths": torch.tensor([len(features) for features in ordered])}
