"""The decoder's inner loops: a bank of oscillators and noise bands, a short block at a time.

Each partial is a sinusoid with a complex gain for the mid and one for the side. The gains are worked out at each
block's end, from the envelope and from a few detuned voices that beat, and move linearly across the block.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from timbrify.arrays import Audio, Floats
from timbrify.codec import layout
from timbrify.codec.noise import STEP, Tables, prefetch

BEND, VIBRATO, LEFT, RIGHT = range(4)
"""Rows of the controls: semitones, extra depth in cents, and two gains."""

# Rows of the table of partials. The last `2 * VOICES` rows are each beating voice's weight and relative frequency.
RATIO, COLUMN, GAIN, SIDE, HIGH, START, SWAY, TREMOLO, WEIGHTS = range(9)
VOICES = 5
BEATS = WEIGHTS + VOICES
PARTIAL_ROWS = BEATS + VOICES

STATE = np.dtype(
    [
        *((name, "f8") for name in ("sample_rate", "fundamental_hz", "gain", "pan", "decay_per_s", "tremolo_hz")),
        *((name, "f8") for name in ("vibrato_cents", "vibrato_hz", "vibrato_delay_s", "vibrato_start")),
        *((name, "f8") for name in ("time_s", "cycles", "hz", "released_s", "choked_s")),
        *((name, "i8") for name in ("beating", "sounding", "filled", "used", "done")),
        ("voice_cycles", "f8", (VOICES,)),
        ("band_side", "f4", (len(layout.BAND_HZ),)),
        ("band_high", "f4", (len(layout.BAND_HZ),)),
        ("band_tremolo", "f4", (len(layout.BAND_HZ),)),
        ("band_gain", "f4", (len(layout.BAND_HZ),)),
        ("band_place", "i8", (2, len(layout.BAND_HZ))),
    ]
)
BLOCKS_PER_S = 375
_ATTACK_S = 0.03
_CHOKE_S = 0.008
_FRAME_TIMES_S, _RELEASE_TIMES_S = layout.FRAME_TIMES_S, np.append(0, layout.RELEASE_TIMES_S)
_PARTIAL_COLUMNS, _LEVELS, _PITCH, _MAX_RELEASE_S = (
    layout.PARTIALS.stop,
    layout.LEVELS.stop,
    layout.PITCH,
    layout.MAX_RELEASE_S,
)
_VOICE_SIDES = np.array([1, -1, -1, 1, -1], np.float32)
_SILENT, _MASKED = 10 ** (-84 / 20), 10 ** (-66 / 20)
_STALE = -1e9
_f = np.float32

# With reordering allowed, code just compiled and the same code from the cache round differently.
_FASTMATH = {"nnan", "ninf", "nsz", "contract"}
compiled = njit(cache=True, nogil=True, fastmath=_FASTMATH, error_model="numpy")
inlined = njit(inline="always", fastmath=_FASTMATH, error_model="numpy")


@inlined
def _cos_sin(cycles: np.float32) -> tuple[np.float32, np.float32]:
    """To about -90 dB, in a form that the compiler turns into vector instructions."""
    x = cycles - np.rint(cycles)
    y = x * x
    cos = _f(0.9999590) + y * (_f(-19.730939) + y * (_f(64.671366) + y * (_f(-82.390244) + y * _f(45.619765))))
    sin = x * (_f(6.2830540) + y * (_f(-41.331119) + y * (_f(81.365437) + y * (_f(-74.470602) + y * _f(32.768152)))))
    return cos, sin


@inlined
def _exp(x: np.float32) -> np.float32:
    """For x within 0.6 of zero."""
    return _f(1) + x * (_f(1) + x * (_f(1 / 2) + x * _f(1 / 6)))


@compiled
def _envelope(frames: Floats, time_s: float, decay_per_s: float, out: Floats) -> None:
    after = min(max(int(np.searchsorted(_FRAME_TIMES_S, time_s)), 1), len(_FRAME_TIMES_S) - 1)
    gap_s = _FRAME_TIMES_S[after] - _FRAME_TIMES_S[after - 1]
    share = _f(min(max((time_s - _FRAME_TIMES_S[after - 1]) / gap_s, 0), 1))
    fade = _f(np.exp(-decay_per_s * max(time_s - _FRAME_TIMES_S[-1], 0)))
    for column in range(len(out)):
        out[column] = (frames[after - 1, column] + share * (frames[after, column] - frames[after - 1, column])) * fade


@compiled
def _damped(damping: Floats, since_s: float) -> float:
    """The level that note-off has left. Past the last measured time it goes on falling, by at least 6 dB a second."""
    if since_s < _RELEASE_TIMES_S[-1]:
        after = max(int(np.searchsorted(_RELEASE_TIMES_S, since_s)), 1)
        share = (since_s - _RELEASE_TIMES_S[after - 1]) / (_RELEASE_TIMES_S[after] - _RELEASE_TIMES_S[after - 1])
        return damping[after - 1] + share * (damping[after] - damping[after - 1])
    per_s = max(np.log(damping[-2] / damping[-1]) / (_RELEASE_TIMES_S[-1] - _RELEASE_TIMES_S[-2]), 0.14)
    return damping[-1] * np.exp(-per_s * (since_s - _RELEASE_TIMES_S[-1]))


@compiled
def _aim(state: np.void, partials: Floats, amplitudes: Floats, count: int, gains: Floats) -> None:
    """Fill `gains` (4, partials) with the mid's and the side's complex gain."""
    gains[:, :count] = 0
    for voice in range(state["beating"]):
        weights, beats, ratios, sides = (
            partials[WEIGHTS + voice],
            partials[BEATS + voice],
            partials[RATIO],
            partials[SIDE],
        )
        start, side = state["voice_cycles"][voice], _VOICE_SIDES[voice]
        # Each voice's detune drifts by a fifth, so that even two voices never fall into a steady pulse.
        pace = 0.43 + 0.17 * voice
        cycles = state["cycles"] + state["fundamental_hz"] * 0.2 / pace * (1 - np.cos(pace * state["time_s"]))
        mid_re, mid_im, side_re, side_im = gains[0], gains[1], gains[2], gains[3]
        for k in range(count):
            turn = start * ratios[k] + cycles * beats[k]
            cos, sin = _cos_sin(_f(turn - np.rint(turn)))
            weight = weights[k] * amplitudes[k]
            mid_re[k] += weight * cos
            mid_im[k] += weight * sin
            side_re[k] -= weight * sin * side * sides[k]
            side_im[k] += weight * cos * side * sides[k]


@inlined
def _turned(work: Floats, row: int, k: int, cos: np.float32, sin: np.float32) -> tuple[np.float32, np.float32]:
    return work[row, k] * cos - work[row + 1, k] * sin, work[row, k] * sin + work[row + 1, k] * cos


@compiled
def _oscillate(
    partials: Floats, work: Floats, waves: Floats, count: int, cycles: float, leeway: float, size: int, block: Floats
) -> None:
    """Add the partials to `block`, whose rows are the mid, the side, a ramp and the fundamental's cycles.

    Blocks of one pitch differ only in phase, which goes into the gains. So a partial's cosine and sine are kept in
    `waves`, with the cycles that they span, until the pitch has moved enough to make an error of amplitude `leeway`.
    """
    mid, side, ramp, turns, spans = block[0], block[1], block[2], block[3], work[11]
    span = turns[size - 1]
    bow = abs(turns[size // 2 - 1] - span / _f(2))
    for k in range(count):
        if work[0, k] == 0 and work[1, k] == 0 and work[4, k] == 0 and work[5, k] == 0:
            continue
        ratio = partials[RATIO, k]
        allowed = _f(leeway) / (_f(2 * np.pi) * ratio * max(work[8, k], _f(20 * leeway)))
        if abs(spans[k] - span) + bow > allowed:
            spans[k] = span if bow < allowed else _STALE
            for n in range(size):
                waves[k, 0, n], waves[k, 1, n] = _cos_sin(ratio * turns[n])
        turn = partials[START, k] + ratio * cycles
        cos, sin = _cos_sin(_f(turn - np.rint(turn)))
        (a, b), (c, d) = _turned(work, 0, k, cos, sin), _turned(work, 2, k, cos, sin)
        (da, db), (dc, dd) = _turned(work, 4, k, cos, sin), _turned(work, 6, k, cos, sin)
        da, db, dc, dd = da - a, db - b, dc - c, dd - d
        if c == 0 and d == 0 and dc == 0 and dd == 0:
            for n in range(size):
                mid[n] += (a + da * ramp[n]) * waves[k, 1, n] + (b + db * ramp[n]) * waves[k, 0, n]
        else:
            for n in range(size):
                cos, sin, share = waves[k, 0, n], waves[k, 1, n], ramp[n]
                mid[n] += (a + da * share) * sin + (b + db * share) * cos
                side[n] += (c + dc * share) * sin + (d + dd * share) * cos


@compiled
def _hiss(state: np.void, gains: Floats, noise: Tables, lengths: NDArray[np.int64], size: int, block: Floats) -> None:
    """Add the noise bands to `block`, moving from their last gains to `gains`."""
    for band in range(len(lengths)):
        gain, last = gains[band], state["band_gain"][band]
        state["band_gain"][band] = gain
        if gain == 0 and last == 0:
            continue
        for row in range(2 if state["band_side"][band] > 0 else 1):
            scale, place = _f(STEP * (state["band_side"][band] if row else 1)), state["band_place"][row, band]
            for n in range(size, 2 * size, 32):
                prefetch(noise.ctypes.data + 2 * (band * noise.shape[1] + place + n))  # type: ignore[call-arg]
            start, rise = last * scale, (gain - last) * scale
            for n in range(size):  # An unsigned index needs no test for wrapping, so the loop is vectorised.
                block[row, n] += (start + rise * block[2, n]) * _f(noise[band, np.uintp(place + n)])
            state["band_place"][row, band] = place + size - (lengths[band] if place + size >= lengths[band] else 0)


@compiled
def _next_block(
    state: np.void,
    frames: Floats,
    damping: Floats,
    partials: Floats,
    work: Floats,
    waves: Floats,
    block: Floats,
    noise: Tables,
    noise_lengths: NDArray[np.int64],
    bend: float,
    extra_vibrato: float,
) -> None:
    rate = state["sample_rate"]
    size = block.shape[1] // 4 if state["time_s"] < _ATTACK_S else block.shape[1]
    time_s = state["time_s"] + size / rate
    before, after, amplitudes = work[0:4], work[4:8], work[8]
    levels, at_release = work[9, : _PITCH + 1], work[10, : _PITCH + 1]

    _envelope(frames, time_s, state["decay_per_s"], levels)
    low = high = 1.0
    since_s = time_s - state["released_s"]
    if since_s > 0:
        _envelope(frames, max(state["released_s"], _ATTACK_S), state["decay_per_s"], at_release)
        if time_s > _ATTACK_S:
            for column in range(_LEVELS):
                levels[column] = min(levels[column], at_release[column])
        low, high = _damped(damping[0], since_s), _damped(damping[1], since_s)
    swing = _f(np.cos(2 * np.pi * state["tremolo_hz"] * time_s))
    fade = min(1.0, max(0.0, min(1 - (time_s - state["choked_s"]) / _CHOKE_S, _MAX_RELEASE_S - since_s)))
    peak = levels[:_LEVELS].max() * max(low, high)
    faintest = _f(max(_SILENT, _MASKED * peak**5))

    grown = time_s**2 / (time_s**2 + state["vibrato_delay_s"] ** 2)
    angle = 2 * np.pi * (state["vibrato_hz"] * time_s + state["vibrato_start"] + 0.15 * np.sin(0.83 * time_s))
    cents = (state["vibrato_cents"] * grown + extra_vibrato) * np.sin(angle)
    sway = _f(grown * np.cos(angle))  # A partial that was loudest at the top of each swing would sound sharp.
    hz = state["fundamental_hz"] * 2 ** (levels[_PITCH] + bend / 12 + cents / 1200)
    start_hz = state["hz"] if state["time_s"] > 0 else hz
    top = min(20000.0, 0.48 * rate) / max(hz, start_hz)

    highest = _PARTIAL_COLUMNS - 1
    headroom = 1.1 * max(low, high) * _exp(max(swing, _f(0)) * partials[TREMOLO, -1])
    while highest > 0 and (levels[highest] * headroom) ** 5 < faintest:
        highest -= 1
    count = int(np.searchsorted(partials[COLUMN], highest + 1))
    for k in range(count):
        column = int(partials[COLUMN, k])
        level = levels[column] + (partials[COLUMN, k] - _f(column)) * (levels[column + 1] - levels[column])
        level *= (_f(low) + partials[HIGH, k] * _f(high - low)) * (_f(1) + partials[SWAY, k] * sway)
        level *= _exp(swing * partials[TREMOLO, k])
        amplitude = level**5 * partials[GAIN, k] * min(_f(1), _f(16) - partials[RATIO, k] * _f(16 / top))
        amplitudes[k] = amplitude * _f(fade) if amplitude > faintest else _f(0)
    amplitudes[count : state["sounding"]] = 0

    for n in range(size):
        block[0, n] = block[1, n] = 0
        block[2, n] = _f(n + 1) / _f(size)
        block[3, n] = _f(n + 1) * (_f(start_hz / rate) + _f((hz - start_hz) / rate / 2) * block[2, n])
    cycles, moving = state["cycles"], max(count, state["sounding"])
    state["cycles"] += size * (start_hz + hz) / 2 / rate
    _aim(state, partials, amplitudes, moving, after)
    if size != state["filled"]:
        work[11] = _STALE
    _oscillate(partials, work, waves, moving, cycles, float(faintest) / 5, size, block)
    for row in range(4):
        for k in range(moving):
            before[row, k] = after[row, k]

    for band in range(len(noise_lengths)):
        level = levels[_PARTIAL_COLUMNS + band] * (low + state["band_high"][band] * (high - low))
        amplitude = (level * _exp(swing * state["band_tremolo"][band])) ** 5
        amplitudes[band] = amplitude * fade if amplitude > faintest else 0.0
    _hiss(state, amplitudes, noise, noise_lengths, size, block)

    ended = since_s > 0 or time_s > _FRAME_TIMES_S[-1] or state["decay_per_s"] > 1
    state["done"] = fade == 0 or (ended and time_s > 0.1 and peak**5 < _SILENT)
    state["time_s"], state["hz"], state["sounding"], state["filled"], state["used"] = time_s, hz, count, size, 0


@compiled
def render(
    states: NDArray[np.void],
    frames: Floats,
    damping: Floats,
    partials: Floats,
    work: Floats,
    waves: Floats,
    block: Floats,
    noise: Tables,
    noise_lengths: NDArray[np.int64],
    out: Audio,
    controls: Floats,
    start: int,
    stop: int,
) -> bool:
    """Add the voice to `out[:, start:stop]`, and say whether it has ended."""
    state = states[0]
    gain, pan = _f(state["gain"]), _f(state["pan"])
    while start < stop:
        if state["used"] == state["filled"]:
            if state["done"]:
                return True
            bend, vibrato = controls[BEND, start], controls[VIBRATO, start]
            _next_block(state, frames, damping, partials, work, waves, block, noise, noise_lengths, bend, vibrato)
        count = min(stop - start, state["filled"] - state["used"])
        mid, side = block[0, state["used"] :], block[1, state["used"] :]
        left, right = out[0, start:], out[1, start:]
        left_gain, right_gain = controls[LEFT, start:], controls[RIGHT, start:]
        for n in range(count):
            wide = side[n] + pan * mid[n]
            left[n] += (mid[n] + wide) * gain * left_gain[n]
            right[n] += (mid[n] - wide) * gain * right_gain[n]
        state["used"] += count
        start += count
    return False
