"""`timbrify-train measure-renders` and `measure-loops`."""

from pathlib import Path
from typing import Annotated

import typer

from timbrify.hub import full_extra
from timbrify_training.full.tavig.cli import Data

app = typer.Typer()

Out = Annotated[Path, typer.Option("--out", "-o", help="The folder for scorecard.json and the audio.")]
Model = Annotated[Path | None, typer.Option(help="Any model that --model takes, in place of the shipped ones.")]
Embedders = Annotated[
    list[str] | None,
    typer.Option(
        "--embedder", help="For FAD and the prompt score: clap (the default), yamnet:FOLDER, ours. Repeatable."
    ),
]
Aesthetics = Annotated[
    str | None, typer.Option(help="AudioBox aesthetics' weights: facebook/audiobox-aesthetics, or a folder.")
]
Clips = Annotated[int, typer.Option(min=2, max=5000, help="The most clips to make for each row.")]
Seconds = Annotated[float, typer.Option(min=1, max=60, help="The length of a clip.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Sampling steps. The default is the model's own.")]


@app.command("measure-renders")
def renders(
    data: Data,
    out: Out,
    model: Model = None,
    embedders: Embedders = None,
    judges: Annotated[Path | None, typer.Option(help="The folder with basic-pitch, for onset F1.")] = None,
    aesthetics: Aesthetics = None,
    clips: Clips = 500,
    seconds: Seconds = 10,
    steps: Steps = None,
    device: str = "cpu",
) -> None:
    """FAD, CLAP score and onset F1 of a model that renders MIDI, on the data's test split."""
    with full_extra():
        from timbrify_training.full.measures.panel import Panel
        from timbrify_training.full.measures.renders import measure_renders

        panel = Panel(embedders or ["clap"], judges, aesthetics, device)
    measure_renders(data, out, panel, clips, seconds, {"model": model, "steps": steps, "device": device})


@app.command("measure-loops")
def loops(
    data: Annotated[Path, typer.Argument(help="A folder of audio with captions, or of MTG-Jamendo.")],
    out: Out,
    model: Model = None,
    embedders: Embedders = None,
    aesthetics: Aesthetics = None,
    whole: Annotated[
        bool, typer.Option("--whole", help="Draw on all of DATA, not only what training holds out.")
    ] = False,
    clips: Clips = 500,
    seconds: Seconds = 10,
    steps: Steps = None,
    device: str = "cpu",
) -> None:
    """FAD and CLAP score of a model that makes loops, on held-out captions."""
    with full_extra():
        from timbrify_training.full.measures.loops import measure_loops
        from timbrify_training.full.measures.panel import Panel

        panel = Panel(embedders or ["clap"], None, aesthetics, device)
    measure_loops(data, out, panel, clips, seconds, {"model": model, "steps": steps, "device": device}, whole)
