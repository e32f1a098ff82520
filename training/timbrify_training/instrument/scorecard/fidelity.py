"""Notes against the true ones: distance, and blur or flutter, family by family."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from timbrify.arrays import Audio
from timbrify_training.instrument.scorecard.bench import Bench
from timbrify_training.instrument.scorecard.measures import TEXTURE_LIMITS_DB, distance_db, texture_gaps_db
from timbrify_training.instrument.scorecard.panel import NOTE_S, VELOCITY, keys_near, note, played, through_codec
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.instrument.scorecard.sheets import draw_sheets
from timbrify_training.instrument.sources.source import RATE

_TEXTURES = {
    "slow": "modulation at 0.5-12 Hz",
    "fast": "modulation at 12-80 Hz",
    "air": "energy above 8 kHz",
    "side": "side over mid",
    "crest": "crest factor",
}
_INTERVALS = (-7, 0, 7)
_FLOOR = "what beating, vibrato and noise in another phase cost"


class Gaps:
    """Each note's gaps from the true one, by measure and then family."""

    def __init__(self) -> None:
        self._gaps: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, family: str, audio: Audio, true: Audio) -> float:
        """Returns the distance."""
        gaps = texture_gaps_db(audio, true, NOTE_S[0]) | {"distance": distance_db(audio, true)}
        for measure, gap in gaps.items():
            self._gaps[measure][family].append(gap)
        return gaps["distance"]

    def every(self, measure: str) -> list[float]:
        return [gap for gaps in self._gaps[measure].values() for gap in gaps]

    def worst_family(self, measure: str) -> tuple[float, str]:
        """The family mean that is furthest from zero, and all the means in words."""
        means = [(float(np.mean(gaps)), family) for family, gaps in self._gaps[measure].items()]
        means.sort(key=lambda mean: -abs(mean[0]))
        return means[0][0], ", ".join(f"{family} {mean:.1f}" for mean, family in means)

    def texture_rows(self, system: str, judged: bool = True) -> Iterator[Row]:
        for measure, limit in TEXTURE_LIMITS_DB.items():
            worst, families = self.worst_family(measure)
            least, most = (-limit, limit) if judged else (None, None)
            each = f"a note is off by {np.abs(self.every(measure)).mean():.1f}"
            yield Row(f"{system}: {_TEXTURES[measure]}, worst family", worst, "dB", least, most, f"{families}; {each}")


def codec_rows(bench: Bench) -> Iterator[Row]:
    gaps, pictures, kinds, floors = Gaps(), {}, defaultdict(list), []
    for source in bench.panel:
        keys = keys_near(source, _INTERVALS)
        codec = through_codec(source, keys)
        for key in keys:
            true, decoded = note(source.play, key), note(played(codec), key)
            distance = gaps.add(source.family, decoded, true)
            kinds["generated patches" if source.name.startswith("patch/") else "recordings"].append(distance)
            if key == source.home_key:
                floors.append(distance_db(codec.play(key, VELOCITY, *NOTE_S, RATE, seed=0), decoded))
                pictures[f"{source.name} {source.names[0]}"] = distance, {"true": true, "codec": decoded}
    worst_first = sorted(pictures, key=lambda name: -pictures[name][0])
    draw_sheets(bench.out / "codec-worst", {name: pictures[name][1] for name in worst_first[:16]})
    yield Row("Codec distance, mean", float(np.mean(gaps.every("distance"))), "dB", most=2.0)
    worst, families = gaps.worst_family("distance")
    yield Row("Codec distance, worst family", worst, "dB", most=3.2, note=families)
    for kind, distances in kinds.items():
        yield Row(f"Codec distance, {kind} only", float(np.mean(distances)), "dB")
    yield Row("Distance between two strikes of one latent", float(np.mean(floors)), "dB", note=_FLOOR)
    yield from gaps.texture_rows("Codec alone")


def texture_rows(bench: Bench) -> Iterator[Row]:
    """Generated notes against the true ones. A caption fits many sounds, so its rows have no target."""
    gaps, pictures = {"From an example": Gaps(), "From a caption": Gaps()}, {}
    for source in bench.panel:
        instruments = bench.from_example(source), bench.from_text(bench.caption(source))
        for key in keys_near(source, _INTERVALS):
            true, *notes = (note(play, key) for play in (source.play, *map(played, instruments)))
            for system, audio in zip(gaps.values(), notes, strict=True):
                system.add(source.family, audio, true)
        pictures[f"{source.name} {source.names[0]}"] = {
            "true": true,
            "codec": note(played(through_codec(source, [key])), key),
            f"from an example {key - source.home_key} keys lower": notes[0],
            f'"{bench.caption(source)[:55]}"': notes[1],
        }
    draw_sheets(bench.out / "notes", dict(list(pictures.items())[:: 1 if bench.quick else 3]))
    for name, system in gaps.items():
        yield from system.texture_rows(name, judged=name == "From an example")
