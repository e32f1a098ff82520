"""Spectrograms side by side, where clicks, flutter, hiss and dead tails show."""

from pathlib import Path

from matplotlib.figure import Figure

from timbrify.arrays import Audio
from timbrify_training.instrument.scorecard.measures import mel_db
from timbrify_training.instrument.sources.source import RATE

_ROWS_A_SHEET = 8
_RANGE_DB = 80


def draw_sheets(stem: Path, rows: dict[str, dict[str, Audio]]) -> None:
    """Write `stem-1.png` and so on, with a row of level-matched sounds for each name."""
    names = list(rows)
    for sheet, first in enumerate(range(0, len(names), _ROWS_A_SHEET), 1):
        shown = names[first : first + _ROWS_A_SHEET]
        columns = max(len(rows[name]) for name in shown)
        figure = Figure(figsize=(4.2 * columns, 1.9 * len(shown)), dpi=90)
        grid = figure.add_gridspec(len(shown), columns, left=0, right=1, bottom=0, top=1, wspace=0.01, hspace=0.03)
        for line, name in enumerate(shown):
            pictures = {label: mel_db(audio, 2048, 160).T for label, audio in rows[name].items()}
            top = float(next(iter(pictures.values())).max())
            for column, (label, picture) in enumerate(pictures.items()):
                axes = figure.add_subplot(grid[line, column])
                axes.imshow(picture, origin="lower", aspect="auto", cmap="magma", vmin=top - _RANGE_DB, vmax=top)
                title = f"{'' if column else name + ': '}{label}, {rows[name][label].shape[1] / RATE:.0f} s"
                axes.text(0.01, 0.98, title, color="cyan", size=9, va="top", transform=axes.transAxes)
                axes.set_axis_off()
        figure.savefig(f"{stem}-{sheet}.png")
