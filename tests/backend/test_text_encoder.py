import torch

from timbrify.text_encoder import MAX_TOKENS, TEXT_WIDTH, text_encoder


def test_like_meanings_lie_together():
    drums, percussion, violin, fiddle = text_encoder().sentences(["drums", "percussion", "violin", "fiddle"])
    assert drums @ percussion > drums @ violin + 0.15
    assert violin @ fiddle > percussion @ fiddle


def test_a_text_reads_the_same_alone_and_among_others():
    texts = ["a long and slowly swelling string pad", "Warm BASS", ""]
    together, alone = text_encoder().encode(texts), text_encoder().encode(["warm bass"])
    assert together.mask.sum(dim=1).tolist() == [9, 4, 2]
    torch.testing.assert_close(together.states[1, :4], alone.states[0], atol=1e-4, rtol=0)
    assert not together.states[1, 4:].any()
    torch.testing.assert_close(together.sentences, text_encoder().sentences(texts))


def test_word_embeddings_ignore_their_neighbours_and_states_do_not():
    tokens = text_encoder().encode(["no drums", "loud drums"])
    assert torch.equal(tokens.words[0, 2], tokens.words[1, 2])
    assert (tokens.states[0, 2] - tokens.states[1, 2]).norm() > 1


def test_any_text_is_read():
    tokens = text_encoder().encode(["pad " * 1000, "太鼓 🥁 \udcff \0"])
    assert tokens.states.shape == (2, MAX_TOKENS, TEXT_WIDTH)
    assert tokens.states.isfinite().all()


def test_tokens_are_those_that_the_models_were_trained_on():
    ids = [2, 6384, 2338, 791, 16, 1, 1, 1, 17874, 17, 1864, 715, 3, 2989, 11153, 1180, 3]
    assert text_encoder().tokenize("Célesta, 太鼓 🥁 TR-808 [SEP] unplayable") == ids
    assert text_encoder().tokenize("pad " * 1000)[-1] == ids[-1]
