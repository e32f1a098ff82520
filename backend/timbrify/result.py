"""What a request made."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    path: Path
    """The mix, or an export's SFZ file."""
    seed: int
    duration_s: float = 0.0
    bpm: float | None = None
    key: str | None = None
    loops: bool = False
    """The audio is whole bars, and its end joins its start."""
    tempo_assumed: bool = False
    """The clip has no tempo, and none was given: it is from the file's name, or 120."""
    sounds: tuple[tuple[str, str], ...] = ()
    """Each track's or part's name, and what played it."""
    stems: tuple[Path, ...] = ()
    others: tuple[Path, ...] = ()
    """A loop's MIDI file and take, or an export's preset."""
    notices: tuple[str, ...] = ()
    """Sentences for the user: what was assumed, skipped or not understood."""

    @property
    def files(self) -> tuple[Path, ...]:
        return self.path, *self.stems, *self.others
