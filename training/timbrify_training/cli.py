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


def main() -> None:
    try:
        app()
    except InputError as error:
        sys.exit(f"timbrify-train: {error}")
