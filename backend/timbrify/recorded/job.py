"""Answers a loop request with a model that makes audio, or from a take that such a model made."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from timbrify.audio_files import SILENCE, LoopInfo, write_audio
from timbrify.errors import InputError
from timbrify.hub import full_extra, local_folder
from timbrify.kinds import MUSIC, kinds_in
from timbrify.loops.harmony import Key, beats_per_bar
from timbrify.loops.prompt import Stated, read_prompt
from timbrify.recorded.fitting import cut_bars, render_cut
from timbrify.recorded.take import Recording, load_recording, save_recording
from timbrify.requests import SEEDS, TAKE_SUFFIX, LoopRequest
from timbrify.result import Result

_DEFAULT_BARS = 4
_SHORTEST_S = 10
"""The least that ACE-Step is documented for, and the paper's length."""
_SPARE_BARS, _SPARE_SHARE, _SLOW_BPM = 2, 1.15, 90.0
"""There has to be room to find a bar line, for a slower tempo than was asked, and for an ending."""
_ROOT_OCTAVE_KEY = 60
_NEED_NOTES = ("stems", "reroll", "accompany")

Progress = Callable[[str, float], None]


def run(request: LoopRequest, progress: Progress) -> Result:
    if option := next((name for name in _NEED_NOTES if getattr(request, name)), None):
        raise InputError(
            f"This {'take' if request.take else 'model'} is mixed audio, with no notes or parts, so {option} does not "
            "apply. The shipped model has them: make the loop without --model."
        )
    earlier = load_recording(request.take) if request.take else None
    if earlier and request.key and request.parsed_key != earlier.key:
        raise InputError("This take is audio, so its key cannot be changed. Make a new loop in that key.")
    if earlier and not request.vary:
        recording, notices = replace(earlier, bpm=request.bpm or earlier.bpm), list[str]()
    else:
        recording, notices = _record(request, earlier, progress)
    progress("Rendering", 0.0)
    cut, key, saved = recording.cut, recording.key, request.out.with_suffix(TAKE_SUFFIX)
    audio = render_cut(cut, recording.bpm, request.sample_rate)
    progress("Rendering", 0.8)
    save_recording(recording, saved)
    info = LoopInfo(recording.bpm, cut.meter, key and _ROOT_OCTAVE_KEY + key.tonic)
    write_audio(request.out, audio, request.sample_rate, info)
    progress("Rendering", 1.0)
    if np.abs(audio).max() < SILENCE:
        notices.append("The model made silence. Try another seed.")
    return Result(
        request.out,
        request.seed if request.vary else recording.seed,
        audio.shape[1] / request.sample_rate,
        recording.bpm,
        key=key and str(key),
        loops=True,
        others=(saved,),
        notices=(*notices, *cut.notices(recording.bpm)),
    )


def _record(request: LoopRequest, earlier: Recording | None, progress: Progress) -> tuple[Recording, list[str]]:
    """A new clip, or a variation of the one behind `earlier`, and its best bars."""
    progress("Loading the model", 0.0)
    if not (request.model and MUSIC in kinds_in(local_folder(request.model))):
        raise InputError("This take is audio. To vary it, give the model that made it, as in --model ace-step.")
    with full_extra():
        from timbrify.full.ace.model import music_model
    model = music_model(request.model, request.device)

    stated, prompt, seed = request.stated(), str(request.prompt), request.seed
    if earlier:
        stated, prompt, seed = _as_played(earlier), earlier.prompt, (earlier.seed + 1 + request.seed) % SEEDS
    meter, bars = stated.meter or (4, 4), stated.bars or _DEFAULT_BARS
    bar_s = beats_per_bar(meter) * 60 / (stated.bpm or _SLOW_BPM)
    seconds: float = max(math.ceil(_SPARE_SHARE * (bars + _SPARE_BARS) * bar_s), _SHORTEST_S)
    if earlier:
        seconds = len(earlier.latent) * model.decoder.hop / model.sample_rate
    noise = model.noise(seconds, seed)
    if earlier and earlier.latent.shape != noise.shape:
        raise InputError(f"{request.take} was made by another model. To vary it, give that one with --model.")
    text, shortened = model.text(replace(stated, meter=meter), seconds)
    latent = model.sample(
        text,
        noise,
        request.steps,
        source=earlier.latent if earlier else None,
        start=0.4 + 0.6 * request.vary if request.vary else 1.0,
        progress=partial(progress, "Composing"),
    )
    audio = model.decode(latent, partial(progress, "Decoding"))
    progress("Finding the beat", 0.0)
    cut = cut_bars(audio, model.sample_rate, stated.bpm, meter, bars)
    bpm = request.bpm or (earlier.bpm if earlier else stated.bpm) or cut.whole_bpm
    told_key = stated.tonic is not None and "mode" in model.card.wording.hints
    key = Key(stated.tonic or 0, str(stated.mode)) if told_key else None
    notices = ["The prompt is too long for this model, so its end was left out."] * shortened
    if stated.mode and "mode" not in model.card.wording.hints:
        notices.append("This model's captions named no keys, so it cannot be asked for one.")
    return Recording(prompt, seed, bpm, key, cut, latent), notices


def _as_played(recording: Recording) -> Stated:
    cut = recording.cut
    return read_prompt(recording.prompt, bpm=cut.whole_bpm, key=recording.key, meter=cut.meter, bars=cut.bars)
