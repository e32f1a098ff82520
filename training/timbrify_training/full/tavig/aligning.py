"""Fine-tune CLAP on the recordings' captions."""

from collections import defaultdict
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from timbrify.errors import InputError
from timbrify.full.clap import Clap
from timbrify.full.tavig.model import hear
from timbrify_training.full.tavig.recordings import TRAIN, VALIDATION, Passages, Recording, pick
from timbrify_training.trainer import Objective

_HIGHEST_SCALE = 100


class _ByCaption:
    """Passages drawn so that each caption is as likely as any other, or 200 hours of one piano would fill a batch."""

    def __init__(self, passages: Passages) -> None:
        rows = defaultdict(list)
        for row, owner in enumerate(passages.owners):
            if words := passages.recordings[owner].captions:
                rows[words[0]].append(row)
        self.passages, self.groups = passages, list(rows.values())

    def draw(self, group: float, passage: float, wording: float) -> tuple[Recording, float, str]:
        recording, start_s = self.passages[pick(pick(self.groups, group), passage)]
        return recording, start_s, pick(recording.captions, wording)


class Aligning(Objective):
    """CLAP's contrastive loss. A caption matches every clip that it describes, since many clips share one."""

    def __init__(self, recordings: Sequence[Recording], clap: Clap, sample_rate: int, batch: int) -> None:
        super().__init__()
        self.clap, self.rate, self.batch = clap, sample_rate, batch
        self.captioned, self.held_out = (
            _ByCaption(Passages(recordings, s, clap.window_s)) for s in (TRAIN, VALIDATION)
        )
        if len(self.captioned.groups) < 2:
            raise InputError(
                "Fine-tuning CLAP needs at least two different captions. Add some, or keep CLAP as it is with "
                "--set clap_training.steps=0."
            )

    def forward(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        return self._losses(self.captioned, self.share.generator())

    def validate(self, generator: torch.Generator) -> dict[str, float]:
        losses = self._losses(self.held_out, generator) if self.held_out.groups else {}
        return {name: float(value) for name, value in losses.items()}

    def _losses(self, source: _ByCaption, generator: torch.Generator) -> dict[str, Tensor]:
        drawn = [source.draw(*dice) for dice in self.share.of(torch.rand(self.batch, 3, generator=generator)).tolist()]
        clips = [recording.excerpt(self.rate, start_s, self.clap.window_s) for recording, start_s, _ in drawn]
        texts = [text for *_, text in drawn]
        logits = self.clap.embed_text(texts) @ hear(self.clap, clips, self.rate).T
        logits = logits.float() * self.clap.model.logit_scale_a.exp().clamp(max=_HIGHEST_SCALE)
        matches = logits.new_tensor([[text in recording.captions for recording, *_ in drawn] for text in texts])
        ways = ((logits, matches), (logits.T, matches.T))
        loss = torch.stack([F.cross_entropy(scores, F.normalize(truth, p=1)) for scores, truth in ways]).mean()
        return {"loss": loss, "top_1": matches.gather(1, logits.argmax(1, keepdim=True)).mean()}
