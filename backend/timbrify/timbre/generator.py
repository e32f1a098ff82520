"""Words or one example to an instrument.

Words give one *anchor* note, and the anchor is then the example for every other key and velocity, so that a whole
performance is one instrument. A kit's drums all come from the words and from the same noise.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timbrify.arrays import Audio
from timbrify.codec.layout import NOTE_SIZE
from timbrify.diffusion.checkpoint import WEIGHTS_FOLDER, load_checkpoint
from timbrify.diffusion.flow import velocity_from_clean
from timbrify.diffusion.sampler import Field, guided, sample, schedule
from timbrify.instrument import Instrument
from timbrify.text_encoder import TEXT_WIDTH, Tokens, text_encoder
from timbrify.timbre.blends import parse_blend
from timbrify.timbre.dit import Config, InstrumentDiT
from timbrify.timbre.finishing import finished_bank, finished_kit
from timbrify.timbre.latents import Examples, unscaled
from timbrify.timbre.space import TIMBRE_WIDTH, TimbreSpace
from timbrify.timbre.structure import piano_rolls

KIND = "instrument"
STEPS = 8
GUIDANCE = 2.0
KEYS = (21, 28, 34, 40, 46, 52, 58, 64, 70, 76, 83, 91, 100)
VELOCITIES = (36, 84, 124)
DRUM_KEYS = tuple(range(35, 82))
DRUM_VELOCITIES = (100,)
_EXAMPLE_VELOCITY = 100
_CLEAR_FRAMES = 21
_GLIDE_S = 0.07
_SHIFT = 2.0
_FAR = 0.96
"""A prompt is far from the known names when its best cosines, as a sentence and as a timbre, sum to less."""


class InstrumentModel(nn.Module):
    name_sentences: Tensor
    name_timbres: Tensor

    def __init__(self, config: Config, names: list[str]) -> None:
        super().__init__()
        self.config, self.names = config, names
        self.space, self.dit = TimbreSpace(), InstrumentDiT(config)
        self.register_buffer("name_sentences", torch.zeros(len(names), TEXT_WIDTH))
        self.register_buffer("name_timbres", torch.zeros(len(names), TIMBRE_WIDTH))
        self.eval().requires_grad_(False)

    @classmethod
    def load(cls, folder: Path | None = None, device: str = "cpu") -> "InstrumentModel":
        """The model in `folder`, or the shipped one."""
        config, weights = load_checkpoint((folder or WEIGHTS_FOLDER) / f"{KIND}.safetensors", KIND)
        names = config.pop("names")
        model = cls(Config(**config), names)
        model.load_state_dict(weights)
        return model.to(device)

    @property
    def device(self) -> torch.device:
        return self.name_timbres.device

    def learn_names(self) -> None:
        """Embed the names of the sounds that it was trained on."""
        self.name_timbres, self.name_sentences = self._read(self.names)

    def embed_text(self, prompts: Sequence[str]) -> Tensor:
        """Points of the timbre space, (prompts, TIMBRE_WIDTH)."""
        return self._read(prompts)[0]

    def embed_audio(self, audio: Audio, sample_rate: int) -> Tensor:
        """The point of the timbre space, (TIMBRE_WIDTH,), for the clearest note in `audio`."""
        return self.space.embed_audio(self._hear(audio, sample_rate))[0]

    def from_text(self, prompt: str, *, seed: int = 0, steps: int | None = None, kit: bool | None = None) -> Instrument:
        """The words decide whether it is a kit, unless `kit` does, and whether it glides."""
        texts, shares = zip(*parse_blend(prompt), strict=True)
        timbres, sentences = self._read(texts)
        weights, steps = torch.tensor(shares, device=self.device), STEPS if steps is None else steps
        timbre = F.normalize(weights @ timbres, dim=0)
        habits = self.space.habits(timbre[None])
        likeness = (sentences @ self.name_sentences.T).amax(1) + (timbres @ self.name_timbres.T).amax(1)
        far = likeness.min() < _FAR
        nearest = self.names[int((self.name_timbres @ timbre).argmax())] if far else None
        if bool(habits.kit > 0) if kit is None else kit:
            kits = [self._sample(part, DRUM_KEYS, DRUM_VELOCITIES, None, seed, steps // 2, True) for part in timbres]
            notes = finished_kit(torch.tensordot(weights, torch.stack(kits), 1).cpu().numpy())
            return Instrument(notes, DRUM_KEYS, DRUM_VELOCITIES, prompt, seed, kit=True, nearest=nearest)
        key = int(habits.home_key.round().clamp(28, 88))
        anchors = [self._sample(part, [key], [_EXAMPLE_VELOCITY], None, seed, steps)[0] for part in timbres]
        anchor = Examples.whole(
            torch.tensordot(weights, torch.stack(anchors), 1), torch.tensor([key]), torch.tensor([_EXAMPLE_VELOCITY])
        )
        instrument = self._instrument(timbre, anchor.to(self.device), seed, steps)
        return replace(instrument, prompt=prompt, glide_s=_GLIDE_S if habits.mono > 0 else None, nearest=nearest)

    def from_texts(
        self,
        prompts: Sequence[str],
        *,
        seed: int = 0,
        steps: int | None = None,
        kits: Sequence[bool | None] | None = None,
    ) -> list[Instrument]:
        """Each is just what `from_text` gives."""
        pairs = zip(prompts, kits or [None] * len(prompts), strict=True)
        return [self.from_text(prompt, seed=seed, steps=steps, kit=kit) for prompt, kit in pairs]

    def from_example(self, audio: Audio, sample_rate: int, *, seed: int = 0, steps: int | None = None) -> Instrument:
        """The instrument that plays the clearest note in `audio`."""
        example = self._hear(audio, sample_rate)
        return self._instrument(self.space.embed_audio(example)[0], example, seed, STEPS if steps is None else steps)

    def _read(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        tokens = Tokens(*(part.to(self.device) for part in text_encoder().encode(texts)))
        return self.space.embed_text(tokens), tokens.sentences

    def _hear(self, audio: Audio, sample_rate: int) -> Examples:
        from timbrify.timbre.listening import hear  # Analysis needs SciPy, which is slow to import.

        heard = hear(audio, sample_rate)
        facts = (heard.key, _EXAMPLE_VELOCITY, heard.frames, heard.release, heard.rough)
        return Examples(torch.from_numpy(heard.note)[None], *(torch.tensor([fact]) for fact in facts)).to(self.device)

    def _instrument(self, timbre: Tensor, example: Examples, seed: int, steps: int) -> Instrument:
        """The example's own key is one of the bank's, so that it is played as it was heard."""
        own = int(example.keys)
        keys = tuple(sorted({own, *(key for key in KEYS if abs(key - own) > 2)}))
        notes = self._sample(timbre, keys, VELOCITIES, example, seed, steps // 8)
        clear = not example.rough and example.heard_frames > _CLEAR_FRAMES
        bank = finished_bank(notes.cpu().numpy(), example.notes[0].cpu().numpy() if clear else None)
        return Instrument(bank, keys, VELOCITIES, seed=seed)

    def _sample(
        self,
        timbre: Tensor,
        keys: Sequence[int],
        velocities: Sequence[int],
        example: Examples | None,
        seed: int,
        steps: int,
        drums: bool = False,
    ) -> Tensor:
        """Notes (keys, velocities, NOTE_SIZE), all from the same noise. Words alone are followed with guidance."""
        note_keys, note_velocities = torch.tensor(list(product(keys, velocities)), device=self.device).T
        count = len(note_keys)
        notes = self.dit.structure_encoder(piano_rolls(note_keys, note_velocities, torch.full_like(note_keys, drums)))
        examples = example.take(torch.zeros_like(note_keys)) if example else Examples.none(note_keys)

        def field_for(timbre: Tensor) -> Field:
            context = self.dit.context(
                self.dit.encode_timbre(timbre[None]), notes, note_keys, note_velocities, examples
            )
            return lambda x, t: velocity_from_clean(x, self.dit(x, x.new_full((count,), t), context), t)

        field = field_for(timbre)
        if not (example or drums):
            field = guided(field, field_for(torch.zeros_like(timbre)), GUIDANCE, (0.4, 1))
        noise = torch.randn(NOTE_SIZE, generator=torch.Generator().manual_seed(seed)).to(self.device)
        latents = sample(field, noise.expand(count, -1), schedule(max(steps, 1), _SHIFT))
        return unscaled(latents).unflatten(0, (len(keys), -1))
