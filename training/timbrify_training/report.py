"""Prints a scorecard's rows beside their targets, and saves them."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.text import Text

from timbrify_training.instrument.scorecard.row import Row

SCORECARD_VERSION = 1


def report(sections: Mapping[str, Callable[[], Iterable[Row]]], out: Path, *, quick: bool) -> None:
    """Measures each section in turn. `scorecard.json` in the folder `out` is rewritten after each."""
    out.mkdir(parents=True, exist_ok=True)
    console, done = Console(soft_wrap=True), {}
    for name, measure in sections.items():
        console.print(f"\n{name}", style="bold")
        started, rows = time.process_time(), []
        for row in measure():
            console.print(_line(row))
            rows.append(asdict(row) | {"met": row.met})
        done[name] = {"cpu_s": round(time.process_time() - started, 1), "rows": rows}
        card = {"version": SCORECARD_VERSION, "quick": quick, "sections": done}
        (out / "scorecard.json").write_text(json.dumps(card, indent=1, default=float))
    console.print(f"\nThe figures and pictures are in {out}", markup=False)


def _line(row: Row) -> Text:
    verdict = {True: ("met ", "green"), False: ("MISS", "bold red"), None: ("    ", "")}[row.met]
    target = f"  (target: {row.target})" if row.target else ""
    note = f"\n{'':20}{row.note}" if row.note else ""
    return Text.assemble(verdict, f" {row.value:8.2f} {row.unit:5} {row.label}{target}", (note, "dim"))
