"""The frozen text encoder: Qwen3-Embedding, or any other that transformers can load."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer
from transformers.utils.logging import disable_progress_bar

from timbrify.full.ace.layouts import reading
from timbrify.full.ace.wording import LYRICS, Wording
from timbrify.loops.prompt import Stated

MAX_TOKENS = 256


class Reader:
    def __init__(self, folder: Path, tokenizer: Path, device: str | torch.device, dtype: torch.dtype) -> None:
        disable_progress_bar()
        with reading(folder):
            if not (tokenizer / "tokenizer_config.json").is_file():
                raise ValueError("it has no tokenizer_config.json")
            self.tokenizer = AutoTokenizer.from_pretrained(tokenizer, trust_remote_code=False)
            model, report = AutoModel.from_pretrained(
                folder, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
            if lacking := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
                raise ValueError(f"it has no weight {lacking[0]}")
        self.model = model.to(device).eval().requires_grad_(False)

    def fitted(self, stated: Stated, wording: Wording, seconds: float) -> Stated:
        """`stated` with as many of its words as fit. The tempo and key come last, and must not be what is cut."""
        while (excess := len(self._tokens(wording.text(stated, seconds))) - MAX_TOKENS) > 0 and stated.words:
            stated = replace(stated, words=stated.words[:-excess].rstrip())
        return stated

    def states(self, text: str) -> Tensor:
        """(1, tokens, width)."""
        return self.model(self._batch(text)).last_hidden_state

    def lyrics(self) -> Tensor:
        """(1, tokens, width), from the embedding table alone."""
        return self.model.get_input_embeddings()(self._batch(LYRICS))

    def _tokens(self, text: str) -> list[int]:
        return self.tokenizer(text, verbose=False).input_ids

    def _batch(self, text: str) -> Tensor:
        return torch.tensor([self._tokens(text)], device=self.model.device)
