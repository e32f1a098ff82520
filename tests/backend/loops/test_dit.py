from dataclasses import replace

import pytest
import torch

from timbrify.diffusion.layers import Shape
from timbrify.loops.dit import EFFICIENCY, PERFORMANCE, ConditionEncoder, Config, DiT

TINY = Config(Shape(48, 64, 4, 2, 16), 4, Shape(32, 64, 4, 2, 16), 2, 2, 4, 8, text_width=24, window=3)
FROM_DIFFUSERS = {
    "to_q": "q_proj",
    "to_k": "k_proj",
    "to_v": "v_proj",
    "to_out.0": "o_proj",
    "norm_q": "q_norm",
    "norm_k": "k_norm",
    "_conv": "",
    "norm_out": "norm_out.norm",
}


def randomised(module):
    torch.manual_seed(0)
    for parameter in module.requires_grad_(False).parameters():
        parameter.normal_(std=0.3)
    return module.eval()


def copy_weights(theirs, ours):
    weights = {}
    for name, weight in theirs.state_dict().items():
        for old, new in FROM_DIFFUSERS.items():
            name = name.replace(old, new)
        if not name.endswith(("silence_latent", "special_token")):
            weights["norm_out.scale_shift_table" if name == "scale_shift_table" else name] = weight
    ours.load_state_dict(weights)
    return ours


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(
    ("config", "dit_size", "whole_size", "text_only_size"),
    [(EFFICIENCY, 304_400_064, 434_265_024, 305_580_864), (PERFORMANCE, 1_575_458_880, 2_183_828_544, 1_577_558_080)],
)
def test_the_papers_sizes_have_ace_steps_parameter_counts(config, dit_size, whole_size, text_only_size):
    with torch.device("meta"):
        dit, encoder = DiT(config), ConditionEncoder(config)
        text_only = ConditionEncoder(replace(config, lyric_layers=0, timbre_layers=0))
    unused_special_token = config.encoder_shape.width
    assert count(dit) == dit_size
    assert count(dit) + count(encoder) + unused_special_token == whole_size
    assert count(dit) + count(text_only) == text_only_size


def test_the_dit_and_the_condition_encoder_match_diffusers():
    from diffusers import AceStepConditionEncoder, AceStepTransformer1DModel

    sizes = {"intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16}
    their_dit = AceStepTransformer1DModel(
        48,
        num_hidden_layers=4,
        in_channels=12,
        audio_acoustic_hidden_dim=4,
        sliding_window=3,
        encoder_hidden_size=32,
        **sizes,
    )
    their_encoder = AceStepConditionEncoder(
        32,
        text_hidden_dim=24,
        timbre_hidden_dim=4,
        num_lyric_encoder_hidden_layers=2,
        num_timbre_encoder_hidden_layers=2,
        sliding_window=3,
        **sizes,
    )
    dit = copy_weights(randomised(their_dit), DiT(TINY))
    encoder = copy_weights(randomised(their_encoder), ConditionEncoder(TINY))
    text, lyric, timbre = torch.randn(1, 5, 24), torch.randn(1, 7, 24), torch.randn(1, 9, 4)
    x, context, t = torch.randn(1, 21, 4), torch.randn(1, 21, 8), torch.tensor([0.7])

    packed, _ = their_encoder(text, torch.ones(1, 5), lyric, torch.ones(1, 7), timbre, torch.zeros(1, dtype=torch.long))
    expected = their_dit(x, t, t, packed, context).sample
    memory = dit.remember(*encoder(text, torch.ones(1, 5, dtype=torch.bool), encoder.branches(lyric, timbre)))
    assert expected.std() > 0.5
    torch.testing.assert_close(dit(x, t, context, memory), expected, atol=1e-3, rtol=0)


def test_padding_changes_nothing_and_a_dropped_condition_is_one_null_token():
    dit, encoder = randomised(DiT(TINY)), randomised(ConditionEncoder(TINY))
    branches = encoder.branches(torch.randn(1, 3, 24), torch.zeros(1, 1, 4))
    text, mask = torch.randn(2, 6, 24), (torch.arange(6) < 4).expand(2, -1)
    x, context, t = torch.randn(2, 8, 4), torch.randn(2, 8, 8), torch.full((2,), 0.5)
    both = dit(x, t, context, dit.remember(*encoder(text, mask, branches, dropped=torch.tensor([False, True]))))
    alone = dit(x[:1], t[:1], context[:1], dit.remember(*encoder(text[:1, :4], mask[:1, :4], branches)))
    null = dit(x[1:], t[1:], context[1:], dit.remember(encoder.null_condition_emb))
    torch.testing.assert_close(both, torch.cat([alone, null]), atol=1e-3, rtol=0)


def test_a_branch_can_be_zeroed_or_left_out():
    inputs = torch.randn(1, 3, 24), torch.zeros(1, 1, 4)
    encoder = randomised(ConditionEncoder(TINY))
    assert encoder.branches(*inputs, zeroed=["lyric"])[0].any(dim=1).tolist() == [False, False, False, True]
    assert encoder.branches(*inputs, zeroed=["timbre"])[0].any(dim=1).tolist() == [True, True, True, False]
    assert ConditionEncoder(replace(TINY, lyric_layers=0)).branches(*inputs).shape == (1, 1, 32)
