"""A job list, as a spreadsheet saves it, to rows of text by column."""

import csv
import difflib
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from timbrify.errors import InputError

MAX_BYTES = 50_000_000
MAX_ROWS = 100_000
_SAVE = 'Save the job list as "CSV UTF-8".'
_ALIASES = {"tempo": "bpm", "output": "out", "knobs": "knob"}
_SUBJECTS = {"midi", "prompt", "take"}
_HEADER_WITHIN = 50


@dataclass(frozen=True)
class Row:
    number: int
    """As a spreadsheet shows it."""
    cells: dict[str, str]
    """Those that are not empty."""
    fault: str | None = None


def read_sheet(path: Path, columns: Collection[str]) -> tuple[list[Row], list[str]]:
    """The rows under the header, and a notice for each column that holds something and is not one of `columns`."""
    text = _text(path)
    header = _find_header(text, columns)
    if header is None:
        raise InputError(
            f"{path} has no header row with a midi or prompt column. Its first line could be: midi,timbre,out"
        )
    delimiter, header_row = header
    table: list[list[str]] = []
    try:
        for cells in csv.reader(_tidy(text, delimiter), delimiter=delimiter, skipinitialspace=True, strict=True):
            table.append([cell.strip() for cell in cells])
    except csv.Error as error:
        raise InputError(f"{path}, row {len(table) + 1}: a quotation mark is misplaced or never closed.") from error
    names = [_column(cell) for cell in table[header_row]]
    _check_header(path, names, columns)

    rows: list[Row] = []
    ignored: dict[str, None] = {}
    for number, cells in enumerate(table[header_row + 1 :], header_row + 2):
        filled = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
        ignored |= dict.fromkeys(name for name in filled if name not in columns)
        known = {name: cell for name, cell in filled.items() if name in columns}
        if any(cells[len(names) :]):
            rows.append(
                Row(number, known, f'It has more cells than the header. Put text with "{delimiter}" in quotes.')
            )
        elif known and any(_column(cell) != name for name, cell in known.items()):  # Joined lists repeat the header.
            rows.append(Row(number, known))
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path} has {len(rows):,} jobs, and {MAX_ROWS:,} is the most. Split it.")
    return rows, [f'The column "{name}" is not an option, so it is ignored.' for name in ignored]


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a job list.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. {_SAVE}") from error


def _tidy(text: str, delimiter: str) -> io.StringIO:
    """Without the spaces after a closing quote, which a strict reader takes for damage."""
    return io.StringIO(re.sub(rf'(?<!")" +(?=[{delimiter}\r\n]|\Z)', '"', text), newline="")


def _column(cell: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", cell.casefold()))
    return _ALIASES.get(name, name)


def _find_header(text: str, columns: Collection[str]) -> tuple[str, int] | None:
    """The delimiter and row that name the most columns. Titles and Excel's `sep=` line may stand above it."""
    found = []
    for delimiter in ",;\t|":
        lines = (line[:10_000] for line in islice(io.StringIO(text, newline=""), _HEADER_WITHIN))
        try:
            for number, cells in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True)):
                if (names := set(map(_column, cells))) & _SUBJECTS:
                    found.append((len(names.intersection(columns)), delimiter, number))
        except csv.Error:
            continue
    return max(found, key=lambda candidate: candidate[0])[1:] if found else None


def _check_header(path: Path, names: list[str], columns: Collection[str]) -> None:
    """Ignoring a misspelt column would make every job wrongly."""
    for name in names:
        if name in columns and names.count(name) > 1:
            raise InputError(f'{path} has two "{name}" columns.')
        near = difflib.get_close_matches(name, sorted(set(columns) - set(names)), 1, 0.8)
        if name not in columns and near:
            raise InputError(f'{path} has a column "{name}". Rename it to "{near[0]}", or to something less like it.')
