"""Outside networks, run from their ONNX files: the YAMNet and musicnn taggers, and the basic-pitch transcriber."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import soxr
from joblib import Memory
from numpy.lib.stride_tricks import sliding_window_view

from timbrify.arrays import Audio, Floats
from timbrify.errors import InputError
from timbrify_training.instrument.scorecard.measures import magnitudes, mel_bands, triangular_bands
from timbrify_training.instrument.scorecard.transcription import notes_from
from timbrify_training.instrument.sources.source import RATE

FILES = ("yamnet.onnx", "mtt.onnx", "labels.json", "nmp.onnx")
_TAGGER_RATE = 16000
_YAMNET_BANDS = triangular_bands(np.geomspace(700 + 125, 700 + 7500, 66) - 700, 512, _TAGGER_RATE)
_PITCH_RATE, _PITCH_WINDOW, _PITCH_HOP = 22050, 43844, 256
_PITCH_MARGIN = 15
"""Frames at each end of a basic-pitch window that are left to its neighbour."""


def _mono(audio: Audio, rate: int) -> Floats:
    """The judges care about level, so every sound gets the same peak."""
    mono = soxr.resample(audio.mean(axis=0), RATE, rate)
    return mono * (0.5 / (np.abs(mono).max() + 1e-9))


@cache
def _network(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def _run(path: Path, modified: float, windows: Floats, outputs: list[str]) -> list[Floats]:
    """`modified` only keeps a changed network's answers apart in the cache."""
    network = _network(path)
    results = [network.run(outputs, {network.get_inputs()[0].name: each[None].astype("f4")}) for each in windows]
    return [np.concatenate(output) for output in zip(*results, strict=True)]


class Judges:
    """With a `cache` folder, a network never runs twice on the same samples."""

    def __init__(self, folder: Path, cache: Path | None = None) -> None:
        if missing := [name for name in FILES if not (folder / name).is_file()]:
            raise InputError(f"{folder} lacks {', '.join(missing)}. docs/scorecard.md says where each comes from.")
        self._folder, self._cached_run = folder.resolve(), Memory(cache, verbose=0).cache(_run)
        self.labels: list[str] = json.loads((folder / "labels.json").read_text())["yamnet"]

    def _run(self, name: str, windows: Floats, outputs: list[str]) -> list[Floats]:
        path = self._folder / name
        return self._cached_run(path, path.stat().st_mtime, np.ascontiguousarray(windows), outputs)

    def yamnet(self, audio: Audio) -> list[Floats]:
        """Scores (windows, labels) and embeddings (windows, 1024), a window every 0.48 s."""
        mel = np.log(magnitudes(_mono(audio, _TAGGER_RATE), 512, 160, window=400) @ _YAMNET_BANDS + 1e-3)
        return self._run("yamnet.onnx", sliding_window_view(mel, (96, 64))[::48], ["scores", "embedding"])

    def musicnn(self, audio: Audio) -> Floats:
        """Embeddings (windows, 200), a window every 3 s."""
        power = magnitudes(_mono(audio, _TAGGER_RATE), 512, 256) ** 2 @ mel_bands(512, 96, _TAGGER_RATE)
        return self._run("mtt.onnx", sliding_window_view(np.log10(1 + 1e4 * power), (187, 96))[::187], ["embedding"])[0]

    def transcribe(self, audio: Audio) -> list[tuple[float, float, int]]:
        """Notes as (start_s, end_s, key)."""
        mono, margin = _mono(audio, _PITCH_RATE), _PITCH_MARGIN * _PITCH_HOP
        step = _PITCH_WINDOW - 2 * margin
        windows = sliding_window_view(np.pad(mono, (margin, _PITCH_WINDOW)), _PITCH_WINDOW)[: len(mono) : step]
        outputs = self._run("nmp.onnx", windows[..., None], ["StatefulPartitionedCall:1", "StatefulPartitionedCall:2"])
        sounding, onsets = (output[:, _PITCH_MARGIN:-_PITCH_MARGIN] for output in outputs)
        times_s = (step * np.arange(len(windows))[:, None] + _PITCH_HOP * np.arange(onsets.shape[1])) / _PITCH_RATE
        inside = times_s < len(mono) / _PITCH_RATE
        return [
            (times_s[inside][start], times_s[inside][end], 21 + pitch)
            for start, end, pitch in notes_from(sounding[inside], onsets[inside])
        ]
