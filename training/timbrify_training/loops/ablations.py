"""The text-to-music paper's ablations, as runs of equal length on a small loop model."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.table import Table

from timbrify.diffusion.layers import Shape
from timbrify.loops.dit import Branch
from timbrify.loops.generator import LoopModel
from timbrify.whole_files import whole_file
from timbrify_training.loops.corpus import Corpus
from timbrify_training.loops.objective import Batches, LoopObjective
from timbrify_training.loops.reserved import reserved_prompts
from timbrify_training.loops.scorecard.evaluate import generated_takes
from timbrify_training.loops.scorecard.notes import note_scores
from timbrify_training.loops.scorecard.style import StyleJudge
from timbrify_training.loops.train import SHIPPED, Plan, build_objective
from timbrify_training.recipe import Recipe
from timbrify_training.trainer import average_snapshots, train, validate

REPORT_VERSION = 1
_SHAPE = Shape(width=64, mlp_width=128, heads=4, kv_heads=2, head_size=16)
SMALL = replace(SHIPPED, shape=_SHAPE, encoder_shape=_SHAPE, layers=2, text_width=64)
BASELINE = "Baseline"
_SCORES = ("style", "parts", "instruments")

Figures = dict[str, float]


def plans(steps: int) -> dict[str, Plan]:
    """The second seed shows how large a difference must be to mean anything."""
    base = Plan(steps, SMALL, batches=Batches(tokens=400), learning_rate=5e-3)
    text_only = replace(SMALL, lyric_layers=0, timbre_layers=0)
    return {
        BASELINE: base,
        "Another seed": replace(base, seed=1),
        "Retrained without the branches": replace(base, network=text_only),
        "Retrained without them, a layer deeper": replace(base, network=replace(text_only, layers=3)),
        "No Min-SNR": replace(base, recipe=Recipe(min_snr_gamma=None)),
        "No adaptive times": replace(base, recipe=Recipe(adaptive_times=False)),
        "No loss clamp": replace(base, recipe=Recipe(loss_clamp=None)),
        "Condition dropout 5%": replace(base, recipe=Recipe(condition_dropout=0.05)),
        "Condition dropout 30%": replace(base, recipe=Recipe(condition_dropout=0.3)),
        "No random crops": replace(base, batches=replace(base.batches, random_crops=False)),
        "No warm-up or cosine": replace(base, scheduled=False),
        "Template captions": replace(base, template_captions=True),
    }


def ablate(corpus_path: Path, out: Path, steps: int, prompts: int) -> None:
    """Train what `out` does not hold yet, then print the table and write it to `ablations.json`."""
    corpus = Corpus.load(corpus_path)
    trials, judge = reserved_prompts(prompts), StyleJudge(corpus)

    def measure(objective: LoopObjective, zeroed: Collection[Branch] = ()) -> Figures:
        objective.zeroed = zeroed
        takes = generated_takes(LoopModel(objective.network, zeroed), trials)
        scores = note_scores(trials, takes, judge)
        size = sum(parameter.numel() for parameter in objective.parameters())
        return {"parameters": size} | validate(objective) | {name: scores[name] for name in _SCORES}

    def rows() -> Iterator[tuple[str, Figures]]:
        for index, (name, plan) in enumerate(plans(steps).items()):
            folder, objective = (
                out / f"{steps}-steps" / f"{index:02}",
                build_objective(corpus, corpus_path.parent, plan),
            )
            train(objective, folder, plan.settings)
            if name == BASELINE:
                for label, share in (("Last snapshot, not averaged", 0), ("Last half", 0.5), ("All snapshots", 1)):
                    objective.load_state_dict(average_snapshots(folder, share))
                    yield label, measure(objective)
            objective.load_state_dict(average_snapshots(folder, plan.average_share))
            yield name, measure(objective)
            if name == BASELINE:
                yield "Lyric branch zeroed", measure(objective, ["lyric"])
                yield "Timbre branch zeroed", measure(objective, ["timbre"])

    found = dict(sorted(rows(), key=lambda row: row[0] != BASELINE))
    with whole_file(out / "ablations.json") as partial:
        partial.write_text(
            json.dumps({"version": REPORT_VERSION, "steps": steps, "prompts": prompts, "rows": found}, indent=1)
        )
    _print(found)


def _print(found: dict[str, Figures]) -> None:
    table = Table("", "Size", "Loss", "Change", *(f"{name.title()} %" for name in _SCORES), box=None)
    for name, row in found.items():
        change = row["loss"] - found[BASELINE]["loss"]
        scores = (f"{row[score]:.0f}" for score in _SCORES)
        table.add_row(name, f"{row['parameters'] / 1000:.0f}k", f"{row['loss']:.4f}", f"{change:+.4f}", *scores)
    Console(width=110).print(table)
