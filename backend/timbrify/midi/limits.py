"""How much a MIDI file may hold. Each limit is far above real music and is checked before any sound is made."""

from dataclasses import dataclass

from timbrify.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str

    def check(self, amount: float) -> None:
        if amount > self.most:
            raise InputError(f"it is over the limit of {self.most:,} {self.unit}; split it into smaller files")


FILE_BYTES = Limit(16_000_000, "bytes")
CHUNKS = Limit(4096, "chunks")
NOTES = Limit(1_000_000, "notes")
MINUTES = Limit(180, "minutes")
POLYPHONY = Limit(512, "notes at once")
TRACKS = Limit(256, "tracks with notes")
