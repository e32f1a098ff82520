"""Model-written rarer ways of saying each pole. With many of them, the text side learns a meaning and not a list."""

import re
from functools import cache
from itertools import product

from timbrify_training.instrument.wordings import POLES, choices

_RISE = "{attack|onset|start|entry|beginning|rise|ramp|build|front edge|envelope rise}"
_TOP = "{highs|top end|treble|upper harmonics|overtones|high end|upper register|high partials}"
_FADE = "{release|tail|fade-out|ring-out|ending|release time|afterglow|fade after the key lifts}"
_NOISE = "{noise|hiss|breath|air|static|wind|grain|rasp|white noise|breath noise|fuzz on top}"
_IMAGE = "{stereo image|stereo field|spread|soundstage|stereo picture|panorama}"
_WAVER = "{vibrato|pitch wobble|pitch modulation|waver|pitch lfo|quiver|warble|pitch movement|tremble}"

_RARER = {
    "bright": (
        "radiant, glittering, gleaming, shrill, biting, zingy, vivid, luminous, sparkling, shimmering, brassy, tinny, "
        "strident, keen, sizzling, blazing, dazzling, glaring, crystalline, present, buzzing, unfiltered, brightened, "
        "razor-sharp, high-frequency, penetrating, glistening, stinging, incisive, top-heavy, shining, "
        f"with {{boosted|rich|loud|prominent|intense|extra|powerful|lifted|emphasised}} {_TOP}, "
        "with {a high|a raised|a wide open} cutoff, with the {tone|treble|filter} {turned up|cranked|opened}"
    ),
    "dark": (
        "dull, dim, muted, dusky, shadowy, woolly, velvety, smoky, veiled, gloomy, sombre, muddy, dulled, softened, "
        "damped, hushed, cloudy, blanketed, dimmed, smothered, rounded, tamed, bassy, understated, submerged, "
        "low-frequency, lowpass, toned-down, buttery, cosy, mellowed, restrained, "
        f"with {{reduced|weak|few|little|soft|tamed|rolled-off|hardly any|quiet}} {_TOP}, "
        "with {a low|a lowered|a closed} cutoff, with the {tone|treble|filter} {rolled back|cut|pulled down|low}"
    ),
    "slow attack": (
        "rising, creeping in, easing in, emerging, growing, fading in, ramping up, building, unhurried, slow-starting, "
        "slow-building, crescendo, surging, slowly opening up, slowly unfolding, slowly emerging, gradually growing, "
        f"with a {{slow|gentle|lazy|long|gradual|leisurely|delayed|creeping|drawn-out|progressive}} {_RISE}"
    ),
    "fast attack": (
        "struck, instant, sudden, hard-hitting, fast-starting, quick, responsive, immediate, sharply struck, "
        f"with {{a fast|a quick|a sudden|an instant|a snappy|an immediate|an abrupt|a rapid|a hard}} {_RISE}"
    ),
    "sustained": (
        "endless, continuous, lasting, unending, droning, constant, extended, lengthy, enduring, persistent, "
        "never-ending, everlasting, drawn-out, long-held, non-decaying, lengthened, holding, ongoing, "
        "with {endless|infinite|full|plenty of|maximum} sustain, "
        "with {notes|a tone|a sound} that {last|hold|carry on}, "
        "with {no|hardly any|a very long} decay"
    ),
    "short": (
        "brief, clipped, choppy, blippy, curt, fleeting, momentary, stubby, shortened, quick-decaying, plucked, "
        "transient, pecking, tiny blip of a, fast-fading, short-lived, spiky, "
        "with {no|little|zero|hardly any} sustain, "
        "with a {quick|rapid|brief|swift|fast|tiny} {decay|fall|fade|length}, "
        "with {notes|a tone|a sound} that {die fast|vanish quickly|stop early|decay at once}"
    ),
    "long release": (
        "ringing, trailing off, lingering on, hanging, undamped, echoing on, ringing on, slowly dying away, "
        f"with a {{long|slow|lingering|lengthy|drawn-out|generous|huge|gradual|lasting|trailing}} {_FADE}, "
        "with notes that {ring on|hang in the air|carry on|fade slowly} after {release|letting go|the key is up}"
    ),
    "short release": (
        "gated, choked, cut short, dead-stopping, tightly damped, "
        f"with {{a short|a quick|a tight|an instant|a sudden|an abrupt|a brief|a clipped|no}} {_FADE}, "
        "with notes that {stop dead|cut off|end at once|go silent} {on release|when let go|when the key is up}"
    ),
    "vibrato": (
        "quivering, trembling, warbling, quavering, singing, operatic, shaking, vibrating, undulating, fluttering, "
        f"with {{a deep|a wide|a strong|a lively|a gentle|a singing|lots of|a clear}} {_WAVER}, "
        "with {a wobbling|a wavering|a shaky|a modulated|a moving|an oscillating} pitch"
    ),
    "steady": (
        f"static, unmodulated, stable, straight-toned, motionless, even, with {{no|zero|hardly any}} {_WAVER}, "
        "with {a steady|a fixed|a flat|a stable|a constant|a still} pitch"
    ),
    "noisy": (
        "hissy, hissing, whispery, windy, raspy, husky, sandy, grainy, scratchy, airy, rustling, wheezy, "
        f"with {{lots of|added|audible|a layer of|heavy|plenty of|some}} {_NOISE}"
    ),
    "clean": f"pristine, pure, spotless, polished, hiss-free, clinical, with {{no|zero|no trace of}} {_NOISE}",
    "wide": (
        "broad, expansive, sweeping across the speakers, widened, enveloping, immersive, vast, panned wide, "
        f"surrounding, spread out, with {{a wide|a broad|a huge|a big|an expansive|a full}} {_IMAGE}"
    ),
    "narrow": (
        f"centred, central, dead-centre, pinpoint, unspread, with {{a narrow|a tight|a small|a centred|no}} {_IMAGE}"
    ),
}


def _expanded(pattern: str) -> list[str]:
    """`a {b|c}` gives `a b` and `a c`."""
    return ["".join(parts) for parts in product(*(part.split("|") for part in re.split("[{}]", pattern)))]


@cache
def rarer(pole: str) -> list[list[str]]:
    """The wordings, in groups that are equally likely, less any that holds a reserved one."""
    reserved = [words.removeprefix("with ") for each in POLES.values() for words in choices(each.reserved)]
    groups = [
        [words for words in _expanded(pattern) if not any(kept in words for kept in reserved)]
        for pattern in choices(_RARER[pole])
    ]
    return [group for group in groups if group for _ in range(round(len(group) ** 0.7))]
