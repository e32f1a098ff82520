"""`timbrify-train tavig`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from timbrify.hub import full_extra

app = typer.Typer()

Data = Annotated[
    list[Path], typer.Argument(help="Folders of Slakh2100, NSynth, MAESTRO, GuitarSet, URMP, or audio beside MIDI.")
]


@app.command()
def tavig(
    data: Data,
    out: Annotated[Path, typer.Option("--out", "-o", help="The model's folder. A run that is there resumes.")],
    config: Annotated[str, typer.Option(help="paper, small, or a TOML file of changes to the paper's.")] = "paper",
    changes: Annotated[list[str] | None, typer.Option("--set", help="One setting, such as dit.layers=6.")] = None,
    only: Annotated[Literal["clap", "vae", "dit"] | None, typer.Option(help="Run just this stage.")] = None,
) -> None:
    """Train TaVIG's CLAP, VAE and DiT on recordings. Afterwards `timbrify render --model OUT` plays it."""
    with full_extra():
        from timbrify_training.full.tavig.plan import read_plan
        from timbrify_training.full.tavig.stages import train_tavig

    train_tavig(data, out, read_plan(config, changes or ()), only)
