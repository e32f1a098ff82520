"""Prompts that blend several timbres: `rhodes:2 + bell:1`."""

import re

from timbrify.errors import InputError

MAX_PARTS = 8
_WEIGHT = re.compile(r":\s*(-?(?:\d{1,9}(?:[.,]\d*)?|\.\d+))\s*%?$")


def parse_blend(prompt: str) -> list[tuple[str, float]]:
    """Each description with its share. The shares sum to one."""
    parts = []
    for part in filter(None, map(str.strip, prompt.split("+"))):
        weight = _WEIGHT.search(part)
        text = part[: weight.start()].strip() if weight else part
        if not any(character.isalnum() for character in text):
            raise InputError(f'"{part}" describes no timbre: use words, such as "warm electric piano"')
        parts.append((text, float(weight[1].replace(",", ".")) if weight else 1.0))
    if not parts:
        raise InputError('the timbre is empty: describe it in words, such as "warm electric piano"')
    if len(parts) > MAX_PARTS:
        raise InputError(f"a blend has at most {MAX_PARTS} parts, not {len(parts)}")
    total = sum(weight for _, weight in parts)
    if total <= 0 or any(weight < 0 for _, weight in parts):
        raise InputError('the weights of a blend must be positive, as in "rhodes:2 + bell:1"')
    return [(text, weight / total) for text, weight in parts if weight]
