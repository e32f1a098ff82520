"""The one resumable trainer. It knows nothing of data or networks: an `Objective` holds both.

A run's folder holds `state.pt` (to resume from), `snapshots/STEP.safetensors`, `log.txt` and `tensorboard/`.
"""

import math
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from timbrify.errors import InputError
from timbrify.whole_files import whole_file, writing

STATE_VERSION = 1


class Objective(nn.Module):
    """Networks as submodules, and data as plain attributes or non-persistent buffers."""

    def forward(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        """Draw a batch with `generator`, which is on the CPU and seeded from the step, and return scalars.

        "loss" is minimised and the others are logged. Parameters that "loss" does not reach are left exactly as they
        are on that step, with no momentum or decay, so steps may alternate between networks.
        """
        raise NotImplementedError

    def validate(self, generator: torch.Generator) -> dict[str, float]:
        """Figures on held-out data. Runs in eval mode, without gradients, and with the same seed every time."""
        return {}


@dataclass(frozen=True)
class Settings:
    """The optimiser's defaults are the text-to-music paper's. Any of these may change when a run resumes."""

    steps: int
    learning_rate: float = 3e-4
    weight_decay: float = 0.01
    betas: tuple[float, float] = (0.9, 0.95)
    warmup_steps: int = 200
    cosine: bool = True
    max_gradient_norm: float = 1.0
    seed: int = 0
    log_every: int = 50
    validate_every: int = 500
    snapshot_every: int = 1000
    checkpoint_every_s: float = 120.0

    def learning_rate_at(self, step: int) -> float:
        if step < self.warmup_steps:
            return self.learning_rate * (step + 1) / self.warmup_steps
        progress = (step - self.warmup_steps) / max(self.steps - self.warmup_steps, 1)
        return self.learning_rate * ((1 + math.cos(math.pi * progress)) / 2 if self.cosine else 1)


def train(
    objective: Objective, folder: Path, settings: Settings, start_from: Mapping[str, Tensor] | None = None
) -> dict[str, float]:
    """Train `objective` in place up to `settings.steps`, and return its last validation.

    A run already in `folder` resumes exactly. A new one starts from `start_from`, which may be any part of the
    objective's state dict.
    """
    accelerator = Accelerator(kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)])
    objective.to(accelerator.device).train()
    optimizer = torch.optim.AdamW([p for p in objective.parameters() if p.requires_grad], fused=True)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    first_step = _resume(objective, optimizer, folder, start_from)
    optimizer.param_groups[0].update(weight_decay=settings.weight_decay, betas=settings.betas)
    prepared, prepared_optimizer = accelerator.prepare(objective, optimizer)
    saved_at = time.monotonic()

    with _Log(folder, first_step, accelerator.is_main_process) as log:
        for step in range(first_step, settings.steps):
            optimizer.param_groups[0]["lr"] = settings.learning_rate_at(step)
            scalars = prepared(step, _seeded(settings.seed, step, accelerator.process_index))
            accelerator.backward(scalars["loss"])
            norm = accelerator.clip_grad_norm_(objective.parameters(), settings.max_gradient_norm)
            if not norm.isfinite() and accelerator.scaler is None:
                raise FloatingPointError(f"the gradient at step {step} is not finite; the last checkpoint is intact")
            prepared_optimizer.step()
            prepared_optimizer.zero_grad(set_to_none=True)
            log.add({**scalars, "gradient_norm": norm})

            done, last = step + 1, step + 1 == settings.steps
            if done % settings.log_every == 0 or last:
                log.write(done, "train", log.take_means())
            if not accelerator.is_main_process:
                continue
            if done % settings.validate_every == 0 and not last:
                log.write(done, "validation", validate(objective))
            if done % settings.snapshot_every == 0 or last:
                _save_snapshot(objective, folder, done)
            if time.monotonic() - saved_at >= settings.checkpoint_every_s or last:
                _save_state(objective, optimizer, folder, done)
                saved_at = time.monotonic()
        figures = validate(objective)
        log.write(max(first_step, settings.steps), "validation", figures)
    return figures


def validate(objective: Objective) -> dict[str, float]:
    was_training = objective.training
    with torch.no_grad():
        figures = objective.eval().validate(torch.Generator().manual_seed(0))
    objective.train(was_training)
    return figures


def average_snapshots(folder: Path, last_share: float = 0.25) -> dict[str, Tensor]:
    """The objective's state dict, averaged uniformly over the snapshots in the last share of a run's steps."""
    paths = sorted(folder.glob("snapshots/*.safetensors"))
    if not paths:
        raise InputError(f"{folder} holds no snapshots: train there first")
    window = [path for path in paths if int(path.stem) >= (1 - last_share) * int(paths[-1].stem)]
    mean = load_file(window[-1])
    for count, path in enumerate(window[:-1], start=2):
        for name, weight in load_file(path).items():
            if weight.is_floating_point():
                mean[name] = mean[name].lerp(weight, 1 / count)
    return mean


def _seeded(*keys: int) -> torch.Generator:
    """A step's randomness, dropout's included, follows from its number, so resuming needs no generator state."""
    own, shared = np.random.SeedSequence(keys).generate_state(2).tolist()
    torch.manual_seed(shared)
    return torch.Generator().manual_seed(own)


def _save_snapshot(objective: Objective, folder: Path, step: int) -> None:
    with whole_file(folder / "snapshots" / f"{step:07}.safetensors") as partial:
        save_file({name: weight.clone().contiguous() for name, weight in objective.state_dict().items()}, partial)


def _save_state(objective: Objective, optimizer: torch.optim.Optimizer, folder: Path, step: int) -> None:
    state = {"version": STATE_VERSION, "step": step, "weights": objective.state_dict()}
    with whole_file(folder / "state.pt") as partial, partial.open("wb") as file:
        torch.save({**state, "optimizer": optimizer.state_dict()}, file)


def _resume(
    objective: Objective, optimizer: torch.optim.Optimizer, folder: Path, start_from: Mapping[str, Tensor] | None
) -> int:
    """Load what there is to start from, and return the number of steps already taken."""
    path = folder / "state.pt"
    try:
        if not path.exists():
            if unknown := objective.load_state_dict(start_from or {}, strict=False).unexpected_keys:
                raise ValueError(f"unknown weights, such as {unknown[0]}")
            return 0
        state = torch.load(path, map_location="cpu", weights_only=True)
        if state["version"] != STATE_VERSION:
            raise ValueError(f"format version {state['version']}, not {STATE_VERSION}")
        objective.load_state_dict(state["weights"])
        optimizer.load_state_dict(state["optimizer"])
    except (RuntimeError, ValueError) as error:
        raise InputError(f"the weights to start from in {folder} do not fit this model: {error}") from error
    return state["step"]


class _Log(SummaryWriter):
    """Each record goes to TensorBoard, to `log.txt` and to standard output."""

    def __init__(self, folder: Path, first_step: int, enabled: bool) -> None:
        super().__init__(str(folder / "tensorboard"), purge_step=first_step + 1)
        self._path, self._enabled, self._start_s = folder / "log.txt", enabled, time.process_time()
        self._values: defaultdict[str, list[Tensor]] = defaultdict(list)

    def add(self, scalars: Mapping[str, Tensor]) -> None:
        for name, value in scalars.items():
            self._values[name].append(value.detach())

    def take_means(self) -> dict[str, float]:
        means = {name: fmean(map(float, values)) for name, values in self._values.items()}
        self._values.clear()
        return means

    def write(self, step: int, group: str, figures: Mapping[str, float]) -> None:
        if not (self._enabled and figures):
            return
        for name, value in figures.items():
            self.add_scalar(f"{group}/{name}", value, step)
        columns = "  ".join(f"{name} {value:.4g}" for name, value in figures.items())
        line = f"step {step}  cpu {time.process_time() - self._start_s:.0f} s  {group}  {columns}"
        print(line, flush=True)
        with self._path.open("a") as file:
            print(line, file=file)
