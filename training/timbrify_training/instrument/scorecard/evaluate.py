"""Run the scorecard: print each row beside its target, and save them all."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict

from rich.console import Console
from rich.text import Text

from timbrify.errors import InputError
from timbrify_training.instrument.scorecard import (
    adversary,
    drums,
    examples,
    fidelity,
    playing,
    prompts,
    songs,
    taggers,
    words,
)
from timbrify_training.instrument.scorecard.bench import Bench
from timbrify_training.instrument.scorecard.row import Row

SCORECARD_VERSION = 1

SECTIONS: dict[str, Callable[[Bench], Iterable[Row]]] = {
    "codec": fidelity.codec_rows,
    "texture": fidelity.texture_rows,
    "pitches": examples.other_pitch_rows,
    "untidy": examples.untidy_rows,
    "opposites": words.opposite_rows,
    "prompts": prompts.prompt_rows,
    "level": playing.level_rows,
    "long": playing.long_note_rows,
    "tuning": playing.tuning_rows,
    "songs": songs.song_rows,
    "named": taggers.named_rows,
    "paper": taggers.paper_rows,
    "drums": drums.drum_rows,
    "steps": examples.step_rows,
    "leakage": adversary.leakage_rows,
}
_NEEDS = {"songs": "judges", "named": "judges", "paper": "judges", "leakage": "corpus"}
"""The option without which a section cannot run."""


def _line(row: Row) -> Text:
    verdict = {True: ("met ", "green"), False: ("MISS", "bold red"), None: ("    ", "")}[row.met]
    target = f"  (target: {row.target})" if row.target else ""
    note = f"\n{'':20}{row.note}" if row.note else ""
    return Text.assemble(verdict, f" {row.value:8.2f} {row.unit:5} {row.label}{target}", (note, "dim"))


def evaluate(bench: Bench, names: Sequence[str] = ()) -> None:
    """Measure these sections, or all that can run. `scorecard.json` is rewritten after each."""
    if unknown := [name for name in names if name not in SECTIONS]:
        raise InputError(f"No rows are called {', '.join(unknown)}. Choose from {', '.join(SECTIONS)}.")
    given = {"judges": bench.judges_folder, "corpus": bench.corpus_folder}
    lacking = {name: f"{name} needs --{option}" for name, option in _NEEDS.items() if not given[option]}
    if refused := [lacking[name] for name in names if name in lacking]:
        raise InputError(f"{'; '.join(refused)}.")
    bench.out.mkdir(parents=True, exist_ok=True)
    console, sections = Console(soft_wrap=True), {}
    for name in names or SECTIONS:
        if name in lacking:
            console.print(f"\nSkipped: {lacking[name]}")
            continue
        console.print(f"\n{name}", style="bold")
        started, rows = time.process_time(), []
        for row in SECTIONS[name](bench):
            console.print(_line(row))
            rows.append(asdict(row) | {"met": row.met})
        sections[name] = {"cpu_s": round(time.process_time() - started, 1), "rows": rows}
        card = {"version": SCORECARD_VERSION, "quick": bench.quick, "sections": sections}
        (bench.out / "scorecard.json").write_text(json.dumps(card, indent=1))
    console.print(f"\nThe figures and spectrograms are in {bench.out}", markup=False)
