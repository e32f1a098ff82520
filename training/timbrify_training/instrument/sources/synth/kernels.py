"""The synthesiser's per-sample loops. A control holds one value every `block` samples, plus a last one."""

import numpy as np
from numba import njit

from timbrify.arrays import Floats

FILTER_KINDS = ("low", "band", "high")
_SINE_SIZE = 4096
_SINE = np.sin(2 * np.pi * np.arange(_SINE_SIZE + 1) / _SINE_SIZE)


@njit(nogil=True, cache=True, fastmath=True, inline="always")
def _sine(cycles: float) -> float:
    at = (cycles + 64.0) * _SINE_SIZE
    whole = np.int64(at)
    i = np.uint64(whole & (_SINE_SIZE - 1))
    return _SINE[i] + (at - whole) * (_SINE[i + np.uint64(1)] - _SINE[i])


@njit(nogil=True, cache=True, fastmath=True)
def scan(out: Floats, tables: Floats, step: Floats, frame: Floats, phase: float, gains: Floats, block: int) -> None:
    """Add one voice of `tables` (frames, 2**k + 1), at `step` cycles a sample, to `out` (channels, samples)."""
    size = tables.shape[1] - 1
    last = tables.shape[0] - 1
    line = np.empty(block, np.float32)
    for b in range(len(step) - 1):
        low = min(int(frame[b]), max(last - 1, 0))
        first, second = tables[low], tables[min(low + 1, last)]
        blend, slope = frame[b] - low, (frame[b + 1] - frame[b]) / block
        advance = 0.5 * (step[b] + step[b + 1])
        for n in range(block):
            at = (phase + n * advance) * size
            whole = np.int64(at)
            i = np.uint64(whole & (size - 1))
            value = first[i] + (at - whole) * (first[i + np.uint64(1)] - first[i])
            if last:
                other = second[i] + (at - whole) * (second[i + np.uint64(1)] - second[i])
                value += (blend + n * slope) * (other - value)
            line[n] = value
        phase += block * advance
        phase -= np.floor(phase)
        for channel in range(out.shape[0]):
            target, gain = out[channel, b * block : (b + 1) * block], np.float32(gains[channel])
            for n in range(block):
                target[n] += gain * line[n]


@njit(nogil=True, cache=True, fastmath=True)
def modulate(out: Floats, step: Floats, ratios: Floats, depths: Floats, body: float, block: int) -> None:
    """Write to `out` (samples) a carrier under two phase modulators, whose `depths` (2, controls) are in cycles."""
    carrier = first = second = 0.0
    for b in range(len(step) - 1):
        advance = 0.5 * (step[b] + step[b + 1])
        for n in range(block):
            along, moved = n / block, n * advance
            shift = (depths[0, b] + along * (depths[0, b + 1] - depths[0, b])) * _sine(first + moved * ratios[0])
            shift += (depths[1, b] + along * (depths[1, b + 1] - depths[1, b])) * _sine(second + moved * ratios[1])
            plain = _sine(carrier + moved + 0.25)  # a quarter turn off, so that no sideband can cancel it
            out[b * block + n] = (1 - body) * _sine(carrier + moved + shift) + body * plain
        carrier = (carrier + block * advance) % 1
        first = (first + block * advance * ratios[0]) % 1
        second = (second + block * advance * ratios[1]) % 1


@njit(nogil=True, cache=True, fastmath=True)
def ring(out: Floats, step: Floats, ratios: Floats, levels: Floats, keeps: Floats, block: int) -> None:
    """Add damped modes to `out` (2, samples): `levels` is (2, modes), `keeps` what is left after a sample."""
    for mode in range(len(ratios)):
        left, right = levels[0, mode], levels[1, mode]
        real, imaginary, tuned = 1.0, 0.0, -1.0
        cosines, sines = np.empty(block + 1), np.empty(block + 1)
        for b in range(len(step) - 1):
            if (real * real + imaginary * imaginary) * (left * left + right * right) < 1e-11:
                break
            if abs(step[b] - tuned) > 2e-4 * tuned:
                tuned = step[b]
                turn = keeps[mode] * np.exp(2j * np.pi * tuned * ratios[mode])
                power = 1 + 0j
                for n in range(block + 1):
                    cosines[n], sines[n] = power.real, power.imag
                    power *= turn
            lefts, rights = out[0, b * block : (b + 1) * block], out[1, b * block : (b + 1) * block]
            for n in range(block):
                value = real * sines[n] + imaginary * cosines[n]
                lefts[n] += left * value
                rights[n] += right * value
            real, imaginary = (
                real * cosines[block] - imaginary * sines[block],
                real * sines[block] + imaginary * cosines[block],
            )


@njit(nogil=True, cache=True, fastmath=True)
def sweep(audio: Floats, warped: Floats, q: float, kind: int, steep: bool, block: int) -> None:
    """Filter `audio` in place with a state-variable filter at `warped` = tan(pi cutoff / rate)."""
    damping = 1 / q
    for line in audio:
        band1 = low1 = band2 = low2 = 0.0
        for b in range(len(warped) - 1):
            for n in range(block):
                g = warped[b] + n / block * (warped[b + 1] - warped[b])
                x = line[b * block + n] + 1e-15  # keeps the states clear of denormals
                band = (band1 + g * (x - low1)) * (1 / (1 + g * (g + damping)))
                low = low1 + g * band
                band1, low1 = 2 * band - band1, 2 * low - low1
                x = low if kind == 0 else damping * band if kind == 1 else x - damping * band - low
                if steep:
                    band = (band2 + g * (x - low2)) * (1 / (1 + g * (g + 1.6)))
                    x = low2 + g * band
                    band2, low2 = 2 * band - band2, 2 * x - low2
                line[b * block + n] = x


@njit(nogil=True, cache=True, fastmath=True)
def saturate(audio: Floats, gain: float, bias: float, leak: float) -> None:
    """Shape `audio` in place by x / sqrt(1 + x^2), averaged between samples to cut aliasing, and block the offset."""
    rest = bias / np.sqrt(1 + bias * bias)
    makeup = np.sqrt(1 + 0.5 * gain * gain) / gain
    for line in audio:
        before, root_before, offset = bias, np.sqrt(1 + bias * bias), 0.0
        for n in range(len(line)):
            x = gain * line[n] + bias
            root = np.sqrt(1 + x * x)
            y = (x + before) / (root + root_before) - rest
            offset += leak * (y - offset) + 1e-20
            line[n] = makeup * (y - offset)
            before, root_before = x, root


@njit(nogil=True, cache=True, fastmath=True)
def shape(audio: Floats, gains: Floats, block: int) -> None:
    """Multiply `audio` (channels, samples) in place by `gains` (channels, controls)."""
    for channel in range(audio.shape[0]):
        for b in range(gains.shape[1] - 1):
            start, slope = gains[channel, b], (gains[channel, b + 1] - gains[channel, b]) / block
            target = audio[channel, b * block : (b + 1) * block]
            for n in range(block):
                target[n] *= start + n * slope


@njit(nogil=True, cache=True, fastmath=True)
def thicken(audio: Floats, delays: Floats, mix: float, block: int) -> Floats:
    """`audio` (2, samples) plus a copy, without its bass, that is late by `delays` (2, controls) samples."""
    out = audio.copy()
    for channel in range(2):
        line, bass = audio[channel], 0.0
        for b in range(delays.shape[1] - 1):
            slope = (delays[channel, b + 1] - delays[channel, b]) / block
            for n in range(block):
                at = b * block + n - delays[channel, b] - n * slope
                if at > 0:
                    i = int(at)
                    late = line[i] + (at - i) * (line[i + 1] - line[i])
                    bass += 0.035 * (late - bass) + 1e-20
                    out[channel, b * block + n] += mix * (late - bass)
    return out
