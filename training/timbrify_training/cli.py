"""The `timbrify-train` command. Each command imports what it needs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from timbrify.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _commands() -> None:
    """Build the corpora, train timbrify's models and measure them."""


@app.command("text-encoder")
def text_encoder(out: Annotated[Path, typer.Option("--out", "-o", help="The safetensors file to write.")]) -> None:
    """Download all-MiniLM-L6-v2 and convert it to the package's 8-bit text encoder."""
    from timbrify_training.text_encoder import convert

    convert(out)


@app.command()
def evaluate(
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for scorecard.json and the spectrograms.")],
    data: Annotated[Path, typer.Option(help="The folder of recordings.", envvar="TIMBRIFY_DATA")] = Path("data"),
    model: Annotated[Path | None, typer.Option(help="A folder of weights, in place of the shipped ones.")] = None,
    judges: Annotated[Path | None, typer.Option(help="The folder of outside taggers and basic-pitch.")] = None,
    corpus: Annotated[Path | None, typer.Option(help="The corpus, for the nearest training preset.")] = None,
    rows: Annotated[str, typer.Option(help="Only these sections, such as codec,opposites.")] = "",
    quick: Annotated[bool, typer.Option("--quick", help="A few cases for each row.")] = False,
) -> None:
    """Measure the instrument model on held-out instruments and wordings."""
    from timbrify_training.instrument.scorecard import evaluate as scorecard
    from timbrify_training.instrument.scorecard.bench import Bench

    scorecard.evaluate(Bench(data, out, model, judges, corpus, quick), rows.replace(",", " ").split())


@app.command("loop-corpus")
def loop_corpus(
    out: Annotated[Path, typer.Option("--out", "-o", help="The safetensors file to write.")],
    groove: Annotated[Path | None, typer.Option(help="A tar archive of the Groove MIDI Dataset, to mix in.")] = None,
    size: Annotated[int, typer.Option(min=1, help="How many loops to compose.")] = 27_000,
    seed: int = 0,
) -> None:
    """Compose the loop model's corpus from the style book."""
    from timbrify_training.loops.corpus import build_corpus

    build_corpus(out, groove, size, seed)


def main() -> None:
    try:
        app()
    except InputError as error:
        sys.exit(f"timbrify-train: {error}")
