"""Audio cut into pages of 16-bit samples, each at the lowest rate that holds what sounds in it.

A note's highs die first and many sounds are mono, so this takes a fraction of the room, and needs no decoding to play.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from timbrify.arrays import Audio, Floats

PAGE_FRAMES = 8192
GUARD = 32
"""The samples that a page repeats from each neighbour, for the interpolator."""
MOST_SHIFT = 4
PAGE = np.dtype([("offset", "<u4"), ("shift", "<u4"), ("channels", "<u4"), ("scales", "<f4", 2)])
"""A page keeps one frame in `2 ** shift`. Its channels lie one after the other; a lone one plays on both sides."""
LOUDEST = 8.0
_PASSBAND = 0.4
"""The share of a page's rate that the interpolator passes."""
_MARGIN = GUARD << MOST_SHIFT
_EDGE = np.sin(np.linspace(0, np.pi / 2, _MARGIN)) ** 2
_WINDOW = np.concatenate([_EDGE, np.ones(PAGE_FRAMES), _EDGE[::-1]], dtype=np.float32)
_MASKED, _SILENT, _MONO = (10 ** (db / 10) for db in (-63, -90, -55))


def paged(audio: Audio, loop: range | None, circular: bool = False) -> tuple[NDArray[np.void], NDArray[np.int16]]:
    """The pages, whose offsets count from 0, and their samples. Before `circular` audio comes its own end."""
    frames = loop.stop if loop else audio.shape[1]
    channels, sides = _channels(np.nan_to_num(audio[:, :frames]).clip(-LOUDEST, LOUDEST))
    padded = np.pad(channels, ((0, 0), (_MARGIN, -frames % PAGE_FRAMES + _MARGIN)))
    if loop:
        onward = loop.start + np.arange(padded.shape[1] - _MARGIN - frames) % len(loop)
        padded[:, _MARGIN + frames :] = channels[:, onward]
    if circular:
        padded[:, :_MARGIN] = channels[:, -_MARGIN:]
    spans = sliding_window_view(padded, len(_WINDOW), axis=1)[:, ::PAGE_FRAMES].swapaxes(0, 1)
    pages, samples, offset = np.zeros(len(spans), PAGE), [], 0
    for number, (span, shift) in enumerate(zip(spans, _shifts(spans).tolist(), strict=True)):
        unused = _MARGIN - (GUARD << shift)
        kept = span[:, unused : span.shape[1] - unused : 1 << shift]
        scale = max(float(np.abs(kept).max()), 1e-12) / 32767
        pages[number] = offset, shift, len(kept), sides * scale
        samples.append(np.rint(kept / scale).astype("<i2").ravel())
        offset += kept.size
    return pages, np.concatenate(samples)


def _channels(audio: Audio) -> tuple[Floats, Floats]:
    """One channel and its gain on each side, if the sound is only panned; else both."""
    powers, directions = np.linalg.eigh(audio @ audio.T)
    if powers[0] > _MONO * powers[1]:
        return audio, np.ones(2)
    return (directions[:, 1] @ audio)[None], directions[:, 1]


def _shifts(spans: Floats) -> NDArray[np.intp]:
    """How often each page's rate can be halved. An attack is too short to weigh on its page, so it is held stricter."""
    spectra = fft.rfft(spans * _WINDOW).view(np.float32)
    edges = 2 * (len(_WINDOW) * _PASSBAND / 2 ** np.arange(MOST_SHIFT, 0, -1)).astype(int)
    bands = np.add.reduceat(np.square(spectra, out=spectra), np.append(0, edges), axis=2).sum(axis=1)
    total, *lost = bands[:, ::-1].cumsum(axis=1)[:, ::-1].T
    allowed = np.maximum(_MASKED * total, _SILENT * total.max())
    allowed[0] /= 30
    return (np.array(lost) <= allowed).sum(axis=0)
