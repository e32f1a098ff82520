"""The `probe` and `knobs` commands of `timbrify-train`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from timbrify.errors import InputError

app = typer.Typer()

Data = Annotated[Path, typer.Option(help="The folder of recordings.", envvar="TIMBRIFY_DATA")]
Model = Annotated[Path | None, typer.Option(help="A folder of weights, in place of the shipped ones.")]


@app.command()
def probe(
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for the table, the JSON and the plots.")],
    sounds: Annotated[
        str, typer.Argument(help="instruments, loops, a MagnaTagATune folder, or a CSV of path, label and group.")
    ] = "instruments",
    embedder: Annotated[
        str,
        typer.Option(help="ours, clap[:NAME], musiccoca[:DIR], onnx:FILE[@RATE], yamnet:DIR or musicnn:DIR."),
    ] = "ours",
    attributes: Annotated[str, typer.Option(help="Only these, such as instrument,timbre.")] = "",
    clips: Annotated[int, typer.Option(min=6, help="MagnaTagATune clips for each attribute.")] = 500,
    data: Data = Path("data"),
    model: Model = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For the folds and the shuffles.")] = 0,
    device: str = "cpu",
) -> None:
    """Fit matched text and audio probes on one embedder, and see which attributes it really hears."""
    from timbrify.whole_files import writing
    from timbrify_training.embedders import load_embedder
    from timbrify_training.probe import files, held_out, protocol, tables

    if sounds == "instruments":
        chosen = held_out.instruments(data)
    elif sounds == "loops":
        chosen = held_out.loops(model, device)
    elif (path := Path(sounds).expanduser()).is_dir():
        chosen = files.magnatagatune(path, clips, seed, lambda error: print(f"Skipped: {error}", file=sys.stderr))
    elif path.exists():
        chosen = files.listed(path)
    else:
        raise InputError(f'There is no "{sounds}". Give instruments, loops, a MagnaTagATune folder or a CSV file.')
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
    loaded = load_embedder(f"ours:{model}" if embedder == "ours" and model else embedder, device)
    results = protocol.probe(loaded, chosen, filter(None, map(str.strip, attributes.split(","))), seed)
    tables.write_results(results, out)
    print(f"{tables.table(results)}\n\nThe table, the JSON and the plots are in {out}")


@app.command()
def knobs(
    probed: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `probe` wrote for our instruments.")],
    corpus: Annotated[Path | None, typer.Option(help="Fit new directions on it; else test the shipped ones.")] = None,
    timbres: Annotated[int, typer.Option(min=1, help="How many unseen timbres each knob is tried on.")] = 50,
    data: Data = Path("data"),
    model: Model = None,
) -> None:
    """Test each knob, and write DIR/knobs.json, and DIR/directions.json with those that pass."""
    from timbrify.knobs import DIRECTIONS
    from timbrify_training.instrument.corpus import load_corpus
    from timbrify_training.instrument.scorecard.bench import Bench
    from timbrify_training.probe import gate
    from timbrify_training.probe.directions import Measured, fit_directions
    from timbrify_training.probe.trials import try_knobs, unseen_timbres

    margins = gate.read_margins(probed)
    directions = fit_directions(Measured.of(load_corpus(data, corpus))) if corpus else DIRECTIONS
    sounds = unseen_timbres(Bench(data, probed, model))
    verdicts = try_knobs(sounds, directions, {knob: margins[knob] for knob in directions}, timbres)
    gate.write_verdicts(verdicts, directions, probed)
    print(f"{gate.table(verdicts)}\n\nEvery sweep, and the directions that pass, are in {probed}")
