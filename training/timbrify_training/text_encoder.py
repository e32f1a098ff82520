"""Convert the public MiniLM sentence encoder into the 8-bit file that ships in the package."""

import json
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from timbrify.diffusion.checkpoint import save_checkpoint
from timbrify.text_encoder import KIND, MAX_TOKENS

SOURCE = "sentence-transformers/all-MiniLM-L6-v2"
_OTHER_SIGNS = "♭♯°×£€ßæøœł–—‘’“”…"  # noqa: RUF001


def convert(out: Path) -> None:
    config = json.loads(Path(hf_hub_download(SOURCE, "config.json")).read_text())
    vocabulary = Path(hf_hub_download(SOURCE, "vocab.txt")).read_text(encoding="utf-8").removesuffix("\n").split("\n")
    weights = load_file(hf_hub_download(SOURCE, "model.safetensors"))

    rows = [row for row, word in enumerate(vocabulary) if _is_needed(word)]
    weights["embeddings.word_embeddings.weight"] = weights["embeddings.word_embeddings.weight"][rows]
    positions = weights.pop("embeddings.position_embeddings.weight")[:MAX_TOKENS]
    stored = {"embeddings.positions": positions + weights.pop("embeddings.token_type_embeddings.weight")[0]}
    for name, weight in weights.items():
        if name.startswith("pooler.") or not weight.is_floating_point():
            continue
        if weight.ndim == 2:
            stored[name], stored[f"{name}.scale"] = quantise(weight)
        else:
            stored[name] = weight
    settings = {
        "source": SOURCE,
        "licence": "Apache-2.0",
        "layers": config["num_hidden_layers"],
        "heads": config["num_attention_heads"],
        "vocabulary": " ".join(vocabulary[row] for row in rows),
    }
    save_checkpoint(out, KIND, settings, stored)


def quantise(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """(rows, columns) -> int8 values and (rows, 1) scales. The scales are rounded first, as they are stored."""
    scales = (matrix.abs().amax(dim=1, keepdim=True) / 127).clamp(min=1e-7).half().float()
    return (matrix / scales).round().clamp(-127, 127).to(torch.int8), scales


def _is_needed(word: str) -> bool:
    """The tokenizer strips accents, so Latin text needs little beyond ASCII."""
    return not word.startswith("[unused") and all(sign.isascii() or sign in _OTHER_SIGNS for sign in word)
