"""A prompt as the text that a checkpoint was trained to read."""

from dataclasses import dataclass

from timbrify.loops.harmony import TONICS
from timbrify.loops.prompt import Stated

LYRICS = "# Languages\nunknown\n\n# Lyric\n[Instrumental]<|endoftext|>"
HINTS = ("bpm", "meter", "mode")
_TEMPLATE = (
    "# Instruction\nFill the audio semantic mask based on the given conditions:\n\n# Caption\n{}\n\n"
    "# Metas\n- bpm: {}\n- timesignature: {}\n- keyscale: {}\n- duration: {} seconds\n<|endoftext|>\n"
)


@dataclass(frozen=True)
class Wording:
    template: bool = True
    """ACE-Step's form, with a field for each hint. Otherwise the hints follow the words, as in a caption."""
    hints: tuple[str, ...] = HINTS
    """What a caption may say outright. A model whose captions never gave a tempo is not told one."""

    def text(self, stated: Stated, seconds: float) -> str:
        bpm = stated.bpm and round(stated.bpm)
        tonic = None if stated.tonic is None else TONICS[stated.tonic]
        if not self.template:
            meter = stated.meter and "{}/{}".format(*stated.meter)
            said = {"bpm": bpm and f"{bpm} bpm", "meter": meter, "mode": " ".join(filter(None, (tonic, stated.mode)))}
            return ", ".join(filter(None, (stated.words, *(str(said[hint] or "") for hint in self.hints)))) or "music"
        # Its key field knows only major and minor, so another mode, or a mode alone, is said in words too.
        family = "major" if stated.mode in ("major", "lydian", "mixolydian") else "minor"
        mode = stated.mode if not tonic or stated.mode != family else None
        fields = bpm, stated.meter and stated.meter[0], tonic and f"{tonic} {family}"
        caption = ", ".join(filter(None, (stated.words, mode and f"{mode} mode")))
        return _TEMPLATE.format(caption, *(field or "N/A" for field in fields), int(seconds))
