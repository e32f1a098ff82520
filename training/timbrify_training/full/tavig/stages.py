"""From recordings to a model's folder: the VAE, then CLAP, then the DiT over both.

All that is only for training lies under `FOLDER/training`. The model beside it changes only when a DiT is finished,
so its three parts always belong together.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import torch

from timbrify.diffusion.checkpoint import load_checkpoint, save_checkpoint
from timbrify.errors import InputError
from timbrify.full.clap import Clap, tiny_clap
from timbrify.full.tavig.model import Grid, Tavig
from timbrify.full.tavig.vae import Vae, VaeConfig
from timbrify_training.full.tavig.aligning import Aligning
from timbrify_training.full.tavig.autoencoding import Autoencoding
from timbrify_training.full.tavig.data_sets import find_recordings, summary
from timbrify_training.full.tavig.denoising import Denoising
from timbrify_training.full.tavig.encodings import encode, fingerprint
from timbrify_training.full.tavig.plan import Plan, Stage
from timbrify_training.full.tavig.recordings import TEST, TRAIN, Recording
from timbrify_training.trainer import Objective, average_snapshots, launch, train

_VAE_KIND = "tavig-vae"
_AVERAGED_SHARE = 0.1
Built = TypeVar("Built", bound=Objective)


def train_tavig(data: Sequence[Path], folder: Path, plan: Plan, only: str | None = None) -> None:
    """Each stage resumes, and one that is finished is only read back."""
    accelerator, work = launch(), folder / "training"
    recordings = find_recordings(data)
    accelerator.print(summary(recordings))
    if not any(recording.split == TRAIN for recording in recordings):
        raise InputError("None of these recordings is in a training split.")
    recordings = [recording for recording in recordings if recording.split != TEST]
    # CLAP goes first: it is the shortest stage, and the one that needs a download.
    for name, stage in {"clap": _train_clap, "vae": _train_vae, "dit": _train_dit}.items():
        if only in (None, name):
            accelerator.print(f"Stage: {name}")
            stage(recordings, work, plan)
            accelerator.wait_for_everyone()


def _train_clap(recordings: Sequence[Recording], work: Path, plan: Plan) -> None:
    stage = plan.clap_training
    clap = Clap.load(stage.start_from) if stage.start_from else tiny_clap(stage.seed)
    if stage.steps:
        _run(lambda: Aligning(recordings, clap, plan.vae.sample_rate, stage.batch), work / "clap-run", stage)
    if launch().is_main_process:
        clap.save(work / "clap")


def _train_vae(recordings: Sequence[Recording], work: Path, plan: Plan) -> None:
    trained = _run(lambda: Autoencoding(recordings, plan.vae, plan.vae_training), work / "vae-run", plan.vae_training)
    if launch().is_main_process:
        save_checkpoint(work / "vae.safetensors", _VAE_KIND, plan.vae.model_dump(), trained.vae.state_dict())


def _train_dit(recordings: Sequence[Recording], work: Path, plan: Plan) -> None:
    """A DiT is of use only with the VAE and CLAP that it learned from, so its run is named after them."""
    accelerator = launch()
    for name, result in {"clap": work / "clap", "vae": work / "vae.safetensors"}.items():
        if not result.exists():
            raise InputError(f"The DiT needs {result}. Run the {name} stage first.")
    config, weights = load_checkpoint(work / "vae.safetensors", _VAE_KIND)
    vae, clap = Vae(VaeConfig(**config)), Clap.load(work / "clap", str(accelerator.device))
    vae.load_state_dict(weights)
    run, stage = work / f"dit-run-{fingerprint(vae, clap)}", plan.dit_training
    if not run.exists() and any(work.glob("dit-run-*")):
        accelerator.print(f"The VAE or CLAP has changed, so a new DiT starts in {run}.")
    encodings = encode(recordings, vae.to(accelerator.device), clap, run / "encodings")
    trained = _run(lambda: Denoising(recordings, encodings, clap, Grid(vae.config, plan.dit), stage), run, stage)
    if accelerator.is_main_process:
        trained.load_state_dict(average_snapshots(run, _AVERAGED_SHARE))
        Tavig(vae, trained.dit, clap).save(work.parent)
        print(f"The model is ready: timbrify render CLIP.mid --timbre WORDS --model {work.parent}")


def _run(build: Callable[[], Built], folder: Path, stage: Stage) -> Built:
    """Only the snapshots that may be averaged are kept: at the paper's size, each is over half a gigabyte."""
    torch.manual_seed(stage.seed)
    objective = build()
    train(objective, folder, replace(stage, first_snapshot=int((1 - _AVERAGED_SHARE) * stage.steps)))
    return objective
