"""`timbrify-train music`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from timbrify.hub import full_extra

app = typer.Typer()

SizeName = Literal[
    "efficiency", "performance", "efficiency-text-only", "efficiency-text-only-deep", "performance-text-only", "small"
]
_ABLATIONS = "The paper's ablations"


@app.command()
def music(
    data: Annotated[Path, typer.Argument(help="A folder of audio with captions, or of MTG-Jamendo.")],
    out: Annotated[Path, Option("--out", "-o", help="The model's folder. A run that is there resumes.")],
    config: Annotated[SizeName | None, Option(help="The size; efficiency unless given.")] = None,
    start_from: Annotated[Path | None, Option(help="A model to fine-tune: ace-step, a folder or a hub id.")] = None,
    vae: Annotated[Path | None, Option(help="An Oobleck VAE, in place of ACE-Step's.")] = None,
    text_encoder: Annotated[Path | None, Option(help="A text encoder, in place of ACE-Step's Qwen3.")] = None,
    epochs: Annotated[int, Option(min=1)] = 120,
    steps: Annotated[int | None, Option(min=1, help="In all, in place of --epochs.")] = None,
    batch: Annotated[int, Option(min=1, help="Clips in a step, over all processes.")] = 64,
    micro_batch: Annotated[int | None, Option(min=1, help="The most in one pass. Lower it to save memory.")] = None,
    learning_rate: Annotated[float | None, Option(min=1e-9, max=1, help="3e-4, or 2e-5 when fine-tuning.")] = None,
    crop_seconds: Annotated[float, Option(min=0.5, max=600)] = 10.0,
    gradient_checkpointing: bool = True,
    average_share: Annotated[float, Option(min=0, max=1, help="The last share of the run to average.")] = 0.27,
    save_every: Annotated[float, Option(min=0, metavar="SECONDS", help="The most work that a kill loses.")] = 900,
    seed: Annotated[int, Option(min=0)] = 0,
    min_snr_gamma: Annotated[float, Option(min=0, help="0 turns it off.", rich_help_panel=_ABLATIONS)] = 5.0,
    adaptive_times: Annotated[bool, Option(rich_help_panel=_ABLATIONS)] = True,
    random_crops: Annotated[bool, Option(rich_help_panel=_ABLATIONS)] = True,
    condition_dropout: Annotated[float, Option(min=0, max=1, rich_help_panel=_ABLATIONS)] = 0.15,
    zero: Annotated[
        Literal["lyric", "timbre"] | None,
        Option(help="Zero this branch when the model plays.", rich_help_panel=_ABLATIONS),
    ] = None,
) -> None:
    """Train or fine-tune a text-to-music model. Afterwards `timbrify loop --model OUT` plays it."""
    with full_extra():
        from timbrify_training.full.music.run import Plan, train_music
        from timbrify_training.recipe import Recipe

    plan = Plan(
        size=config,
        start_from=start_from,
        vae=vae,
        text_encoder=text_encoder,
        epochs=epochs,
        steps=steps,
        batch=batch,
        micro_batch=micro_batch,
        learning_rate=learning_rate,
        crop_s=crop_seconds,
        random_crops=random_crops,
        recipe=Recipe(min_snr_gamma or None, adaptive_times, condition_dropout=condition_dropout),
        gradient_checkpointing=gradient_checkpointing,
        average_share=average_share,
        zeroed=(zero,) if zero else (),
        save_every_s=save_every,
        seed=seed,
    )
    train_music(data, out, plan)


@app.command("beat-cues")
def beat_cues(
    wads: Annotated[list[Path], typer.Argument(help="freedoom1.wad and freedoom2.wad, for their MIDI songs.")],
    soundfont: Annotated[Path, Option(help="A General MIDI soundfont, such as FluidR3_GM.sf2.")],
    loops: Annotated[Path, Option(help="A folder for the shipped model's loops, which are made once.")],
    out: Annotated[Path, Option("--out", "-o", help="The cues.json to write.")],
) -> None:
    """Fit the weights by which audio's beats and bar lines are found."""
    from timbrify_training.beat_cues import fit_cues

    fit_cues(wads, soundfont, loops, out)
