import numpy as np
import pytest
import torch

from timbrify.errors import InputError
from timbrify.full.clap import Clap, tiny_clap

NOISE = np.random.default_rng(0).normal(0, 0.1, 80_000).astype("f4")


def test_a_saved_model_gives_the_same_unit_embeddings_whatever_shares_the_batch(tmp_path):
    clap = tiny_clap()
    clap.save(tmp_path)
    loaded = Clap.load(tmp_path)
    texts, clips = ["a piano", "ein Flügel " * 40], [NOISE, np.sin(np.arange(900, dtype="f4"))]
    for together, alone in (
        (clap.embed_text(texts), [loaded.embed_text([text]) for text in texts]),
        (clap.embed_audio(clips, 16_000), [loaded.embed_audio([np.stack([clip, clip])], 16_000) for clip in clips]),
    ):
        torch.testing.assert_close(together, torch.cat(alone))
        torch.testing.assert_close(together.norm(dim=1), torch.ones(2))
        assert not together.requires_grad and not torch.equal(*together)


def test_the_end_of_a_long_clip_is_heard():
    changed = np.concatenate([NOISE[:-8000], np.zeros(8000, "f4")])
    assert not torch.allclose(*tiny_clap().embed_audio([NOISE, changed], 16_000), atol=1e-4)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(InputError, match="Cannot load a CLAP model"):
        Clap.load(tmp_path)
