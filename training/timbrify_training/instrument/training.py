"""From the corpus to the instrument model's weights file."""

from dataclasses import asdict
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from timbrify.diffusion.checkpoint import save_checkpoint
from timbrify.timbre.dit import Config
from timbrify.timbre.generator import KIND, InstrumentModel
from timbrify.timbre.space import TimbreSpace
from timbrify_training.instrument.caption_bank import CaptionBank
from timbrify_training.instrument.contrastive import Contrastive
from timbrify_training.instrument.corpus import Corpus
from timbrify_training.instrument.denoising import Denoising
from timbrify_training.trainer import Settings, average_snapshots, train

_SPACE_STEPS = 5000


def train_instrument(
    corpus: Corpus,
    run: Path,
    steps: int,
    *,
    config: Config | None = None,
    adversary: float = 0.001,
    start_from: Path | None = None,
) -> None:
    """Train the timbre space and then the DiT in `run`, or resume there. `start_from` is a model to go on from."""
    run.mkdir(parents=True, exist_ok=True)
    captions = CaptionBank(corpus, run / "captions.pt")
    earlier = InstrumentModel.load(start_from) if start_from else None
    torch.manual_seed(0)
    space = _trained_space(corpus, captions, run, earlier)
    objective = Denoising(corpus, captions, space, earlier.config if earlier else config or Config(), adversary)
    settings = Settings(steps, learning_rate=1.5e-3, weight_decay=0.05, snapshot_every=250, validate_every=500)
    weights = earlier.dit.state_dict(prefix="dit.") if earlier else None
    with sdpa_kernel(SDPBackend.MATH):  # On so few tokens a CPU's fused attention is far slower in bfloat16.
        train(objective, run / "dit", settings, weights)
    export_instrument(corpus, run, objective.dit.config)


def _trained_space(corpus: Corpus, captions: CaptionBank, run: Path, earlier: InstrumentModel | None) -> TimbreSpace:
    objective = Contrastive(corpus, captions)
    settings = Settings(_SPACE_STEPS, learning_rate=2e-3, weight_decay=0.1, warmup_steps=50, validate_every=250)
    train(objective, run / "space", settings, earlier.space.state_dict(prefix="space.") if earlier else None)
    return objective.space.cpu()


def export_instrument(corpus: Corpus, run: Path, config: Config, last_share: float = 0.08) -> None:
    """Write the model into `run`, averaged over the last share of its steps so far."""
    trained = [source for source, used in zip(corpus.sources, corpus.trained_on, strict=True) if used]
    model = InstrumentModel(config, sorted({source.names[0] for source in trained}))
    weights = average_snapshots(run / "dit", last_share)
    for part in ("space", "dit"):
        own = {name.removeprefix(f"{part}."): weight for name, weight in weights.items() if name.startswith(f"{part}.")}
        getattr(model, part).load_state_dict(own)
    model.learn_names()
    save_checkpoint(run / f"{KIND}.safetensors", KIND, {**asdict(config), "names": model.names}, model.state_dict())
